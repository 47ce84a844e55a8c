# A source is fetched once for all its results, kept in the cache, and revalidated.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== sizes and formats that are asked for together, or later, share one fetch
--- zone: slots=8
--- config
proxy_cache c;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold; image_transform on; }
location /aio/ { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold; image_transform on; aio threads; aio_write on; }
location /ungated/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location ~ ^/thumb/(\d+)(/.*) { proxy_pass http://$TEST_NGINX_ORIGIN$2; limit_cold zone=cold; image_transform on; image_options w=$1; }
--- scenario
my @widths = map { 30 * $_ } 1 .. 6;
for my $path ('/a.jpg', '/aio/a.jpg', '/ungated/a.jpg') {
    hold();
    my @clients = map { ask("$path?w=$_&fmt=webp") } @widths;
    await_active(6);
    release(body => sample('landscape.jpg'));
    is join(', ', map { shape($_) } @clients), join ', ', map { "webp ${_}x" . $_ * 2 / 3 } @widths;
    is shape(get("$path?w=300&fmt=png")), 'png 300x200';
    is scalar(fetches($path)), 1, $path;
}
is shape(get('/thumb/15/a.jpg')), 'jpeg 15x10';
is scalar(fetches()), 3, 'a location with its sizes in the path shares it too';
is scalar(cache_entries('source')), 3;

=== those who wait for a source share its failure or its absence, but not a private source
--- zone: slots=4 queue=0
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
my %cases = (
    failing => ['502 x4', 1, status => 500], missing => ['404 x4', 1, status => 404], page => ['415 x4', 1, body => '<html>'],
    private => ['200 x4', 4, body => sample('chart.gif'), 'Cache-Control' => 'private'],
);
for my $name (sort keys %cases) {
    my ($statuses, $count, @answer) = @{ $cases{$name} };
    hold();
    my @clients = map { ask("/$name?w=$_") } 1 .. 4;
    await_active(4);
    release(@answer);
    is tally(status => @clients) . ' ' . fetches("/$name"), "$statuses $count", $name;
    await_active(0);
}
is get('/missing?w=9')->status . get('/page?w=9')->status . fetches('/missing') . fetches('/page'), '40441511';
is scalar(grep { /private/ } cache_entries('source')), 0;
is capacity(''), '4+0';

=== a broken source is asked for again after ten seconds, whatever its lifetime
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
release(body => '<html>Back soon', 'Cache-Control' => 'max-age=86400');
is get('/a?w=8')->status, 415;
release(body => sample('chart.gif'));
pause(11.1);
is shape(get('/a?w=8')), 'png 8x5';

=== an unchanged source is not encoded again, with or without a validator, and a changed one is
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    add_header X-Encoded $image_transform_time;
}
--- scenario
my $date = 'Tue, 01 Sep 2020 00:00:00 GMT';
my %validators = (tag => [ETag => '"1"'], date => ['Last-Modified' => $date], none => [], map { $_ => [ETag => '"1"'] } qw(changed private));
origin(sub { $_->answer(body => sample('chart.gif'), 'Cache-Control' => 'max-age=2', @{ $validators{ substr $_->path, 1 } }) });
my %first = map { $_ => get("/$_?w=8") } keys %validators;
ok $first{tag}->header('X-Encoded') ne '';
get('/tag?w=16');
pause(3.1);

origin(sub {
    return $_->answer(body => sample('badge.png')) if $_->path eq '/changed';
    my @said = ('Cache-Control' => $_->path eq '/private' ? 'private' : 'max-age=2');
    my $is_known = $_->header('If-None-Match') eq '"1"' || $_->header('If-Modified-Since') eq $date;
    $_->answer(@said, $is_known ? (status => 304, body => '') : (body => sample('chart.gif')));
});
for my $name (qw(tag date none)) {
    my $client = get("/$name?w=8");
    ok $client->body eq $first{$name}->body && $client->header('ETag') eq $first{$name}->header('ETag'), $name;
    like $client->header('X-Encoded') . ' ' . $client->header('Cache-Control'), qr/^ max-age=[12]$/;
}
is get('/tag?w=16')->header('X-Encoded') . fetches('/tag'), 2, 'one question serves every size';
is +(fetches('/tag'))[1]->header('If-None-Match') . (fetches('/date'))[1]->header('If-Modified-Since'), qq("1"$date);
is shape(get('/changed?w=8')), 'png 8x8';
my $private = get('/private?w=8');
is shape($private) . ' ' . $private->header('Cache-Control'), 'png 8x5 private';
await_active(0);
is scalar(grep { m{KEY: .*/private} } cache_entries('\w+')), 0;

=== a source is not shared where the operator's key or headers may choose another
--- http_config
map $cookie_shop $shop { default $cookie_shop; }
--- config
proxy_cache c;
limit_cold zone=cold;
location ~ ^/path/(\w+) { set $logo /logo; proxy_pass http://$TEST_NGINX_ORIGIN$logo; proxy_set_header X-Shop $1; image_transform on; }
location /cookie {
    set $chosen $shop;
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header X-Shop $chosen; proxy_cache_key $cookie_shop; image_transform on;
}
location /traced { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header X-Trace $request_id; image_transform on; }
--- scenario
origin(sub { $_->answer(body => sample($_->header('X-Shop') eq 'b' ? 'badge.png' : 'chart.gif')) });
is join(', ', map { shape(get("/path/$_?w=8")) } qw(a b)), 'png 8x5, png 8x8';
is join(', ', map { shape(get('/cookie?w=8', Cookie => "shop=$_")) } qw(a b)), 'png 8x5, png 8x8';
get("/traced?w=$_") for 8, 16;
is scalar(fetches('/traced')), 1;

=== proxy_cache_bypass and proxy_no_cache reach the source
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    proxy_cache_bypass $cookie_fresh; proxy_no_cache $cookie_secret;
}
--- scenario
release(body => sample('chart.gif'));
is shape(get('/b?w=8', Cookie => 'secret=1')) . cache_files(), 'png 8x50';
get('/a?w=8');
release(body => sample('badge.png'));
is join(', ', map { shape(get(@$_)) } ['/a?w=16'], ['/a?w=8', Cookie => 'fresh=1'], ['/a?w=24']), 'png 16x10, png 8x8, png 24x24';

=== a source's fetch passes on when its worker dies, and ends for those whose time is up
--- zone: slots=16 queue=0
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
location /hasty/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; image_transform on; image_timeout 200ms; }
--- expected_alert: exited on signal 9
--- scenario
my $kept = get('/stub', keep => 1);
hold();
ask('/a?w=8', after => $kept);
await_held(1);
is get('/hasty/a?w=9')->status . fetches(), '5041';
my @others = map { ask("/a?w=$_") } 10 .. 21;
await_active(13);
origin(sub { $_->answer(body => sample('badge.png')) });
kill KILL => $kept->header('X-Worker');
like tally(status => @others), qr/^200 x\d+(, cut x\d+)?$/;
is scalar(fetches()), 2;
forget_active();
is capacity(''), '16+0';

=== each location gives a source its own lifetime, and a changed 304 costs one more fetch
--- config
proxy_cache c;
limit_cold zone=cold;
open_file_cache max=10;
location /long/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; proxy_ignore_headers Cache-Control; }
location /plain/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; }
--- scenario
release(body => sample('chart.gif'), 'Cache-Control' => 'private');
is join(' ', map { get("/$_/a?w=8")->gate } qw(long long plain plain)), 'PASSED WARM PASSED PASSED';
release(body => sample('chart.gif'), 'Cache-Control' => 'max-age=1', ETag => '"1"');
get('/plain/b?w=8');
pause(2.1);
origin(sub { $_->answer($_->header('If-None-Match') ? (status => 304, body => '') : (body => sample('chart.gif'))) });
is shape(get('/plain/b?w=9')) . ' ' . fetches('/b'), 'png 9x6 3';
