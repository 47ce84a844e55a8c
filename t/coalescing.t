# One fetch for a key, whatever gets past nginx's lock.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== followers in every worker are woken by the fill, not by nginx's poll
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
my @longest;
for my $path (map { "/key$_" } 1 .. 5) {
    hold();
    my @clients = crowd(50, $path);
    await_active(50);
    release();
    is tally(outcome => @clients), '200 COALESCED x49, 200 PASSED x1';
    is tally(body => @clients), "$path v1 x50";
    is scalar(uniq(map { $_->header('X-Worker') } @clients)), 3;
    push @longest, max(map { $_->header('X-Wait') } @clients);
}
# A follower that nginx's poll has woken has waited 500 ms at the least.
cmp_ok min(@longest), '<', 0.5;

=== a fill that outlasts both lock timers stays the only fetch
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_lock on; proxy_cache_lock_timeout 1200ms; proxy_cache_lock_age 200ms;
}
--- scenario
hold();
my $leader = park('/key');
my @early = crowd(20, '/key');
is tally(outcome => @early), '503 REJECTED x20';
like $early[0]->header('Retry-After'), qr/^\d$/;
cmp_ok min(map { $_->header('X-Wait') } @early), '>=', 1.2;
my @late = crowd(20, '/key');
await_active(21);
release();
is tally(body => $leader, @late), '/key v1 x21';
is scalar(fetches()), 1;

=== with the lock off, or with aio, the gate does the same
--- main_config
thread_pool default threads=2;
--- config
proxy_cache c;
limit_cold zone=cold;
location /off/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /aio/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_lock on; aio threads; aio_write on; }
--- scenario
expired('/aio/old');
for (['/off/new', 1], ['/aio/new', 1], ['/aio/old', 2]) {
    my ($path, $version) = @$_;
    hold();
    my @clients = crowd(30, $path);
    await_active(30);
    release();
    is tally(body => @clients), "$path v$version x30";
    is scalar(fetches($path)), $version;
}

=== an expired key is fetched once, also when the answer is 304
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_revalidate on;
    limit_cold zone=cold;
}
--- scenario
for (['/changed', 2], ['/same', 1, status => 304, body => '']) {
    my ($path, $version, @answer) = @$_;
    expired($path, ETag => '"a"');
    hold();
    my @clients = crowd(50, $path);
    await_active(50);
    release(@answer);
    is tally(body => @clients), "$path v$version x50";
    is scalar(fetches($path)), 2;
}

=== more followers than nginx can count uses
--- zone: slots=8
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_lock_timeout 1m;
    limit_cold zone=cold;
}
--- scenario
hold();
my @clients = park('/key');
for (1 .. 4) {
    my @passing = crowd(255, '/key');
    await_active(256);
    $_->leave for @passing;
    await_active(1);
}
push @clients, crowd(100, '/key');
await_active(101);
release();
is tally(body => @clients), '/key v1 x101';

=== a fill survives its own client, whenever that leaves
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
for my $ask (\&ask, \&ask_http2) {
    for my $upto (undef, 3) {
        my $path = '/' . rand;
        hold();
        my $leader = $ask->($path);
        my $fetch = await_held(1);
        my @followers = crowd(10, $path);
        await_active(11);
        $fetch->answer(upto => $upto) if $upto;
        pause(0.05);
        $leader->leave;
        pause(0.05);
        $upto ? $fetch->finish : $fetch->answer;
        is tally(body => @followers, get($path)), "$path v1 x11";
    }
}
is capacity(''), '2+4';

=== when a queued leader leaves, one follower takes its place
--- zone: slots=1 queue=1 wait=1m
--- config
location /lock/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
location /open/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
--- scenario
for my $path ('/lock/key', '/open/key') {
    hold();
    my $busy = park("$path-busy");
    my @leaving = (park($path), crowd(10, $path));
    await_active(12);
    my @staying = crowd(10, $path);
    await_active(22);
    $_->leave for @leaving;
    await_active(11);
    release();
    is tally(body => @staying), "$path v1 x10";
    await_active(0);
}

=== followers share their leader's failure, and the next request tries again
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
location /hung { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; proxy_read_timeout 1s; }
--- scenario
for (
    ['/closed', 502, sub { $_->break_off }], ['/error', 500, sub { $_->answer(status => 500) }],
    ['/cut', 502, sub { $_->answer(upto => 2); $_->break_off }], ['/hung', 504, sub { }],
) {
    my ($path, $status, $fail) = @$_;
    hold();
    my $leader = park($path);
    my @followers = crowd(20, $path);
    await_active(21);
    $fail->() for await_held(1);
    is tally(outcome => @followers), "$status COALESCED x20";
    is $followers[0]->header('Cache-Control'), 'no-store';
    release();
    is get($path)->body, "$path v2";
}

=== an error that is cached is shared through the cache
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_valid 502 1m;
    limit_cold zone=cold;
}
--- scenario
hold();
my @clients = crowd(10, '/key');
await_active(10);
await_held(1)->break_off;
is tally(status => @clients, get('/key')), '502 x11';
is scalar(fetches()), 1;

=== HEAD, Range and conditional requests share a fill with plain ones
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
my @kinds = ([method => 'HEAD'], [Range => 'bytes=2-4'], ['If-None-Match' => '"a"'], []);
for my $first (0 .. $#kinds) {
    hold();
    my @clients;
    $clients[$_] = park("/$first", @{ $kinds[$_] }) for $first, grep { $_ != $first } 0 .. $#kinds;
    release(body => '0123456789', ETag => '"a"', 'Accept-Ranges' => 'bytes');
    is join(' ', map { $_->status . ':' . $_->body } @clients), '200: 206:234 304: 200:0123456789';
    is scalar(fetches("/$first")), 1;
}

=== each variant of a Vary is fetched once
--- main_config
thread_pool default threads=2;
--- config
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /aio { proxy_pass http://$TEST_NGINX_ORIGIN; aio threads; }
--- scenario
for my $path ('/plain', '/aio') {
    hold();
    my %clients = map { $_ => [crowd(15, $path, Language => $_)] } qw(de en fr);
    await_active(45);
    origin(my $answer = sub { $_->answer(Vary => 'Language', body => $_->header('Language')) });
    $answer->() for held();
    is tally(body => @{ $clients{$_} }), "$_ x15" for qw(de en fr);
    is scalar(fetches($path)), 3;
}

=== the same key in two caches is two fills
--- http_config
proxy_cache_path $TEST_NGINX_SERVROOT/d_cache keys_zone=d:1m;
--- config
proxy_cache_key same;
limit_cold zone=cold;
location /c { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; }
location /d { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache d; }
--- scenario
hold();
my @clients = (park('/c'), park('/d'));
await_held(2);
release();
is tally(outcome => @clients), '200 PASSED x2';

=== with one slot, ranges across slices fetch each slice once
--- zone: slots=1 queue=16
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold;
    slice 1m; proxy_cache_key $uri$slice_range; proxy_set_header Range $slice_range;
}
--- scenario
my $file = pack 'N*', 1 .. 5 << 18;
origin(sub { $_->answer_range($file) });
my @ranges = map { [($_ << 20) - 100, ($_ << 20) + 1_200_000] } 1, 2, 3, 1, 2, 3;
my @clients = map { ask('/video', Range => "bytes=$_->[0]-$_->[1]") } @ranges;
for (0 .. $#ranges) {
    my ($from, $to) = @{ $ranges[$_] };
    ok $clients[$_]->status == 206 && $clients[$_]->body eq substr($file, $from, $to - $from + 1), "bytes $from-$to";
}
ok get('/video')->body eq $file, 'the whole file';
is scalar(uniq(map { $_->header('Range') } fetches())) . ' ' . fetches(), '5 5';
is peak(), 1;

=== followers take an answer that expired while it was being fetched
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
hold();
my @clients = crowd(10, '/playlist');
await_active(10);
release('X-Accel-Expires' => '@' . (time - 1));
is tally(body => @clients), '/playlist v1 x10';
is get('/playlist')->body, '/playlist v2', 'but no later request does';

=== a fill survives its own client's 412 or 416
--- config
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /page/ { proxy_pass http://$TEST_NGINX_ORIGIN; error_page 412 416 /stub; }
location /image/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
--- expected_alert: stalled cache updating
--- scenario
# That alert is bare nginx's too, after an error_page for its 412.
my @answer = (body => 'x' x 100_000, ETag => '"a"', 'Accept-Ranges' => 'bytes');
for ([412, 'If-Match' => '"b"'], [412, 'If-Unmodified-Since' => 'Mon, 01 Jan 2001 00:00:00 GMT'], [416, Range => 'bytes=999999-']) {
    my ($status, @unmet) = @$_;
    my $path = "/$unmet[0]";
    hold();
    my $leader = park($path, @unmet, keep => 1);
    my @followers = crowd(5, $path);
    await_active(6);
    (my $fetch = await_held(1))->answer(@answer, upto => 1);
    is $leader->status, $status, 'the error does not wait for the body';
    release(@answer);
    $_->finish for grep { !$_->{over} } $fetch;
    is join(' ', map { length $_->body } @followers) . ' ' . fetches($path), '100000 ' x 5 . 1, $unmet[0];
    is get($path, after => $leader)->outcome, '200 WARM', 'its connection lives on';

    hold();
    my @clients = (park("/page$path", @unmet), park("/page$path"));
    release(@answer);
    is join(' ', map { $_->status } @clients) . ' ' . fetches("/page$path"), "$status 200 2", 'but for an error_page';

    release(body => sample('chart.gif'));
    is get("/image$path?w=8", @unmet)->status, $status;
    is get("/image$path?w=8")->outcome, '200 WARM', 'an image is kept for those who come later';
    await_active(0);
}
