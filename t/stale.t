# Stale copies: in place of a refusal, within a grace, and while a refresh runs.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== a stale copy replaces a refusal only where that is allowed
--- zone: slots=1 queue=0
--- config
proxy_cache c;
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /allowed/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_use_stale error; }
--- scenario
my @cases = (
    ['/plain', '503 REJECTED'],
    ['/allowed/plain', '200 STALE'],
    ['/allowed/strict', '503 REJECTED', 'Cache-Control' => 'max-age=9, must-revalidate'],
    ['/lenient', '200 STALE', 'Cache-Control' => 'max-age=9, stale-if-error=600'],
    ['/lapsed', '503 REJECTED', 'Cache-Control' => 'max-age=9, stale-if-error=5', ago => 60],
);
expired(@$_[0, 2 .. $#$_]) for @cases;
hold();
my $busy = park('/busy');
is get($_->[0])->outcome, $_->[1], $_->[0] for @cases;
my $stale = get('/lenient');
is $stale->body . ' ' . $stale->header('X-Cache') . $stale->header('Retry-After'), '/lenient v1 STALE';
release();
$busy->done;
is get('/lenient')->body, '/lenient v2', 'it is refreshed when there is room';

=== followers get the stale copy when their leader fails or is refused
--- zone: slots=1 queue=1 wait=500ms
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_use_stale http_503; limit_cold zone=cold; }
--- scenario
expired('/key');
hold();
my @clients = crowd(10, '/key');
await_active(10);
await_held(1)->answer(status => 503);
is tally(body => @clients), '/key v1 x10';
is scalar(fetches()), 2;
my $busy = park('/busy');
is tally(outcome => crowd(10, '/key')), '200 STALE x10';

=== a background refresh runs once, and does not hold up the client's connection
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_use_stale updating; proxy_cache_background_update on;
}
--- scenario
get('/other');
expired('/key');
hold();
my $first = get('/key', keep => 1);
my $refresh = await_held(1);
is get('/other', after => $first)->outcome, '200 WARM', 'answered while the refresh is held';
is tally(body => $first, crowd(30, '/key')), '/key v1 x31';
$refresh->answer;
await_active(0);
is get('/key')->body . ' ' . fetches('/key'), '/key v2 2';
like get('/stub')->body, qr/Active connections: 1 /;

=== a refresh never queues, and leaves half the slots to live requests
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_use_stale updating; proxy_cache_background_update on;
}
--- scenario
expired("/old$_") for 1 .. 5;
hold();
is tally(outcome => map { get("/old$_") } 1 .. 5), '200 WARM x5';
await_held(1);
my @live = map { park("/new$_") } 1 .. 5;
release();
is tally(outcome => @live), '200 DELAYED x4, 200 PASSED x1';
is scalar(fetches()), 11;

=== a refresh sends what the client's request would have
--- config
location ~ ^/user/(\w+)/(?<item>\w+)$ {
    set $shop $http_x_shop;
    proxy_pass http://$TEST_NGINX_ORIGIN/$shop/$1/$item$is_args$args;
    proxy_set_header X-Seen "$scheme $host $remote_addr $cookie_a";
    proxy_cache c; cold_grace 1m; limit_cold zone=cold;
    post_action /count;
}
location = /count { proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
my @request = ('/user/ann/hat?size=9', 'X-Shop' => 'north', Cookie => 'a=b', Host => 'example.com');
release('X-Accel-Expires' => '@' . (time - 1));
get(@request);
await_active(0);
release();
is get(@request, method => 'HEAD', 'If-None-Match' => '"x"')->header('X-Cache'), 'STALE';
await_active(0);
my ($fill, $refresh) = fetches('/north/ann/hat?size=9');
is $refresh->{method} . $refresh->{head}, $fill->{method} . $fill->{head};
is $refresh->header('X-Seen'), 'http example.com 127.0.0.1 b';
is get(@request)->body, '/north/ann/hat?size=9 v2';
await_active(0);
is scalar(grep { $_->path =~ /count/ } fetches()), 3, 'post_action runs for clients only';

=== a slice is refreshed with its range
--- zone: slots=8
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_use_stale updating; proxy_cache_background_update on;
    slice 4; proxy_cache_key $uri$slice_range; proxy_set_header Range $slice_range;
}
--- scenario
origin(sub { $_->answer_range('aaaabbbbcc', 'X-Accel-Expires' => '@' . (time - 1)) });
get('/file');
await_active(0);
origin(sub { $_->answer_range('AAAABBBBCC') });
is get('/file')->body, 'aaaabbbbcc';
await_active(0);
is get('/file')->body, 'AAAABBBBCC';
is join(' ', sort map { $_->header('Range') } fetches()), join ' ', map { ("bytes=$_") x 2 } '0-3', '4-7', '8-11';

=== cold_grace allows stale answers and bounds them
--- config
proxy_cache c;
cold_grace 30s;
proxy_cache_use_stale error updating;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold; }
location /ungated/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
for my $prefix ('', '/ungated') {
    expired("$prefix/recent", ago => 10);
    hold();
    is tally(body => map { get("$prefix/recent") } 1 .. 10), "$prefix/recent v1 x10";
    await_held(1)->break_off;
    await_active(0);
    is scalar(fetches("$prefix/recent")), 2, 'one refresh at a time';
    release();
    is get("$prefix/recent")->body, "$prefix/recent v1", 'still served after a failed refresh';
    await_active(0);
    is get("$prefix/recent")->body, "$prefix/recent v3";

    expired("$prefix/old", ago => 60, 'Cache-Control' => 'max-age=9, stale-while-revalidate=999, stale-if-error=999');
    expired("$prefix/strict", 'Cache-Control' => 'max-age=9, must-revalidate');
    origin(sub { $_->break_off });
    is get("$prefix/$_")->status, 502, $_ for qw(old strict);
}

=== once the object is gone or private, its stale copy is never served again
--- config
proxy_cache c;
limit_cold zone=cold;
location /grace/ { proxy_pass http://$TEST_NGINX_ORIGIN; cold_grace 1m; }
location /update/ {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_use_stale error updating; proxy_cache_background_update on;
}
location /intercept/ {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_use_stale error;
    proxy_intercept_errors on; error_page 401 403 404 410 /stub;
}
--- scenario
for my $prefix (qw(grace update intercept)) {
    for my $answer ((map { [status => $_] } 401, 403, 404, 410), ['Cache-Control' => 'private']) {
        my $path = "/$prefix/$answer->[1]";
        expired($path);
        release(@$answer);
        get($path);
        await_active(0);
        origin(sub { $_->break_off });
        is get($path)->status, 502, $path;
    }
}
is scalar(cache_files()), 0;

=== a refresh keeps the key and the captures of the request that set it off
--- http_config
map $http_accept $modern { "~(webp)" $1; }
--- config
location ~ ^/p/(.+)$ {
    proxy_pass http://$TEST_NGINX_ORIGIN/$1; proxy_cache c; proxy_cache_key $request_method$uri$modern;
    cold_grace 1m; limit_cold zone=cold;
}
--- scenario
my @request = ('/p/a', method => 'HEAD', Accept => 'image/webp');
release('X-Accel-Expires' => '@' . (time - 1));
get(@request);
release();
is join(' ', map { my $status = get(@request)->header('X-Cache'); await_active(0); $status } 1, 2), 'STALE HIT';
is join(' ', map { $_->path } fetches()), '/a /a';

=== a refresh that is redirected into a delay still ends
--- http_config
limit_req_zone $host zone=slow:1m rate=10r/s;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; cold_grace 1m; limit_cold zone=cold; }
location /file { limit_req zone=slow burst=5; try_files /none =404; }
--- scenario
expired('/key');
release('X-Accel-Redirect' => '/file');
get('/file');
is get('/key')->body, '/key v1';
await_active(0);

=== in a dry run there is still one refresh at a time
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; cold_grace 1m; limit_cold zone=cold; limit_cold_dry_run on;
}
--- scenario
expired('/key');
hold();
is tally(body => map { get('/key') } 1 .. 10), '/key v1 x10';
await_active(1);
is scalar(fetches()), 2;

=== a Cache-Control that nginx is told to ignore neither forbids nor withdraws a stale copy
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_ignore_headers Cache-Control; cold_grace 1m;
    limit_cold zone=cold;
}
--- scenario
expired('/key', 'Cache-Control' => 'no-cache, private');
hold();
is get('/key')->body, '/key v1';
await_held(1)->answer('Cache-Control' => 'no-cache, private', body => 'ab', upto => 1);
pause(0.05);
is get('/key')->body, '/key v1';

=== neither a private 304 nor "http_404" keeps a withdrawn copy alive
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_revalidate on; proxy_cache_use_stale error http_404;
    limit_cold zone=cold;
}
--- scenario
expired("/$_", ETag => '"a"') for qw(private gone);
release(status => 304, body => '', 'Cache-Control' => 'private');
is get('/private')->status, 200;
release(status => 404);
is get('/gone')->status, 404;
origin(sub { $_->break_off });
is get("/$_")->status, 502, $_ for qw(private gone);

=== a GET with a body is refreshed with it
--- config
proxy_cache c;
proxy_cache_key $uri$request_body;
limit_cold zone=cold;
location /grace { proxy_pass http://$TEST_NGINX_ORIGIN; cold_grace 1m; }
location /update { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_use_stale updating; proxy_cache_background_update on; }
--- scenario
for my $path ('/grace', '/update') {
    for my $expiry ('@' . (time - 1), 600, 600) {
        origin(sub { $_->answer(body => "found $_->{body}", 'X-Accel-Expires' => $expiry) });
        is get($path, body => 'shoes')->body, 'found shoes';
        await_active(0);
    }
    is scalar(fetches($path)), 2;
}

=== a refresh stores no error page that nginx is told to intercept
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_valid 404 1m; cold_grace 1m; limit_cold zone=cold;
    proxy_intercept_errors on; error_page 404 /sorry;
}
location = /sorry { return 200 sorry; }
--- scenario
expired('/key');
release(status => 404, body => 'a stack trace');
is join(', ', map { my $body = get('/key')->body; await_active(0); $body } 1, 2), '/key v1, sorry';

=== a stale hit that ends in an error_page is refreshed once
--- zone: slots=8
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; error_page 416 /stub;
    proxy_cache_use_stale updating; proxy_cache_background_update on; proxy_cache_max_range_offset 0;
}
--- scenario
expired('/key', 'Accept-Ranges' => 'bytes');
is get('/key', Range => 'bytes=99-')->status, 416;
await_active(0);
is scalar(fetches()), 2;

=== a 416 for a copy that stands in for a failure is no failure
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_use_stale http_503; limit_cold zone=cold; }
--- scenario
expired('/key', 'Accept-Ranges' => 'bytes');
release(status => 503);
my $got = get('/key', Range => 'bytes=99-');
is $got->status . ' ' . $got->header('Cache-Control'), '416 max-age=600';
