# What bounds the cost of images: memory, clients that leave, sources that kill, and degrading.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== image_memory makes transforms take turns across workers, and refuses what could never fit
--- zone: slots=8
--- http_config
image_memory 100m;
--- config
location / {
    root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files;
    image_timeout 5m; add_header X-Took "$msec $image_transform_time";
}
--- scenario
put('large.png', convert(sample('badge.png'), 'w=3000&enlarge=1&fmt=png'));
put('huge.png', convert(sample('badge.png'), 'w=5000&enlarge=1&fmt=png'));
my $refused = get('/huge.png?w=5000&fmt=avif');
like $refused->status . ' ' . $refused->body, qr/^413 The image needs \d+ MB/;
my ($needed) = get('/large.png?w=2999&fmt=avif')->body =~ /(\d+) MB/;
reload(sub { s/image_memory 100m/'image_memory ' . int($needed * 1.5) . 'm'/e });

my @clients = map { ask("/large.png?w=$_&fmt=avif") } 2990 .. 2993;
is tally(status => @clients), '200 x4';
# Each transform's start and end. A response is sent a little after its transform ends.
my @spans = sort { $a->[0] <=> $b->[0] } map { my ($end, $took) = split ' ', $_->header('X-Took'); [$end - $took, $end] } @clients;
cmp_ok $spans[$_][0], '>', ($spans[ $_ - 1 ][0] + $spans[ $_ - 1 ][1]) / 2, 'one after another' for 1 .. 3;

=== image_memory counts a source, and a gzipped one in both its forms
--- http_config
image_memory 30m;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
my $padded = sample('badge.png') . "\0" x 18_000_000;
gzip(\$padded, \my $stored, Level => 0);
gzip(\$padded, \my $packed);
for my $caching ('private', 'max-age=60') {
    origin(sub {
        my $body = { stored => $stored, packed => $packed }->{ $_->path =~ s{.*/}{}r };
        $_->answer('Cache-Control' => $caching, $body ? (body => $body, 'Content-Encoding' => 'gzip') : (body => $padded));
    });
    is join(' ', map { get("/$caching/$_?w=8")->status } qw(bare packed stored)), '200 200 413';
}

=== a transform stops when nobody waits for it or its time is up, and goes on for a follower
--- config
root $TEST_NGINX_FILES;
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold;
location / { image_transform files; }
location /hasty/ { alias $TEST_NGINX_FILES/; image_transform files; image_timeout 100ms; }
--- scenario
my $strip = put('strip.png', convert(sample('landscape.jpg'), 'w=200&h=12000&fit=fill&enlarge=1&fmt=png'));
system("vips gifsave $strip $ENV{TEST_NGINX_FILES}/moving.gif --page-height 100 --effort 1") == 0 or die 'vips failed';
my $width = 900;
my $slow = sub { "$_[0]/moving.gif?enlarge=1&fmt=webp&w=" . $width++ };
my $idle = sub { await_active(0); my $then; until_true('idle threads', sub { $then = pool_seconds(); pause(0.2); $then == pool_seconds() }); $then };
my $begun = sub { my $before = pool_seconds(); my $client = $_[0]->($_[1]); until_true('work', sub { pool_seconds() > $before + 0.02 }); $client };

my $path = $slow->('');
my $leader = $begun->(\&ask, $path);
my $follower = park($path);
$leader->leave;
is $follower->outcome, '200 COALESCED';
my $whole = my $used = $idle->();

for my $case (sub { $begun->(\&ask, $slow->(''))->leave }, sub { $begun->(\&ask_http2, $slow->(''))->leave },
    sub { is get($slow->('/hasty'))->status, 504 },
    sub { my $path = $slow->(''); $_->leave for $begun->(\&ask, $path), park($path) })
{
    $case->();
    (my $before, $used) = ($used, $idle->());
    cmp_ok $used - $before, '<', $whole / 2, 'it stopped early';
}
is scalar(cache_files()), 1;

=== a source that was being decoded at two deaths is refused, and others are not
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- expected_alert: exited on signal 9
--- scenario
put($_, sample($_)) for qw(landscape.jpg badge.png);
for my $death (1, 2) {
    my ($kept, $before) = (get('/stub', keep => 1), pool_seconds());
    my $client = ask('/landscape.jpg?w=5000&enlarge=1&fmt=avif', after => $kept);
    until_true('work', sub { pool_seconds() > $before + 0.02 });
    kill KILL => $kept->header('X-Worker');
    is $client->status, 'cut';
    until_true('a new worker', sub { error_log('exited on signal 9') == $death && workers() == 3 });
    is get("/landscape.jpg?w=$death")->status, $death == 1 ? 200 : 422;
}
ok scalar(error_log('two workers died while decoding'));
is shape(get('/badge.png?w=8')), 'png 8x8';

=== while the queue is long, a negotiated AVIF is made as a short-lived WebP
--- zone: slots=1 queue=8
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; image_degrade on; }
--- scenario
my @both = (Accept => 'image/avif,image/webp');
hold();
my @clients = (park('/a?w=30', @both), park('/b?w=30&fmt=avif', @both), park('/c?w=30', Accept => 'image/avif'), park('/d?w=30', @both));
release(body => sample('landscape.jpg'), 'Cache-Control' => 'max-age=600, immutable');
is join(' ', map { shape($_) =~ /(\w+)/ } @clients), 'webp avif avif avif';
like $clients[0]->header('Cache-Control'), qr/^max-age=(9|10)$/;
pause(11.1);
is shape(get('/a?w=30', @both)), 'avif 30x20';

=== memory levels off under mixed work, and falls back when idle
--- zone: slots=4 queue=64 wait=60s
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
my @names = qw(portrait.jpg badge.png pattern.webp chart.gif);
put($_, sample($_)) for @names;
put('large.jpg', convert(sample('landscape.jpg'), 'w=6000&enlarge=1&fmt=jpeg'));
put('broken.jpg', substr sample('portrait.jpg'), 0, 30_000);
my $resident = sub { sum0(map { /^RssAnon:\s*(\d+)/ } map { lines("/proc/$_/status") } workers()) / 1024 };
my ($start, @peaks) = $resident->();
srand 1;
for my $quarter (0 .. 3) {
    for my $round (1 .. 25) {
        my $pick = sub { $_[ rand @_ ] };
        my @clients = map {
            ask(sprintf '/%s?w=%d&h=%d&fmt=%s', $_ ? $pick->(@names, 'broken.jpg') : 'large.jpg', 20 + rand 200, 20 + rand 200, $pick->(qw(jpeg webp png avif)))
        } 0 .. 19;
        pause(0.005), $_->leave for splice @clients, -2;
        until_true('a round', sub { $peaks[$quarter] = max($peaks[$quarter] // 0, $resident->()); !grep { !$_->has_ended } @clients });
    }
}
if ($ENV{COLDGATE_SANITIZED}) { Test::More->builder->skip('a sanitizer keeps freed memory'); return 1 }
cmp_ok $peaks[3], '<', $peaks[1] * 1.5, "peaks of @peaks MB";
pause(1.5);
cmp_ok $resident->() - $start, '<', ($peaks[3] - $start) / 2, "from $start MB";
