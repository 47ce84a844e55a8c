# What goes to an image's origin, and what becomes of a source that is no good.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== other parameters go to the origin, and the image's never do
--- config
proxy_cache c;
limit_cold zone=cold;
if ($request_uri ~ nothing) { return 404; }
location /bare/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location /uri/ { proxy_pass http://$TEST_NGINX_ORIGIN/from/; image_transform on; }
location /whole/ { proxy_pass http://$TEST_NGINX_ORIGIN$request_uri; image_transform on; }
location /parts/ { proxy_pass http://$TEST_NGINX_ORIGIN$uri$is_args$args; image_transform on; }
location /thumb/ { rewrite ^/thumb/(.*) /bare/$1?w=40 last; }
--- scenario
release(body => sample('chart.gif'));
for (
    ['/bare/a?w=40' => '/bare/a'], ['/bare/b?v=3&w=40&x=%26' => '/bare/b?v=3&x=%26'], ['/uri/c?w=40&v=3' => '/from/c?v=3'],
    ['/whole/d?w=40&v=3' => '/whole/d?v=3'], ['/parts/e?w=40' => '/parts/e'], ['/thumb/f?v=3' => '/bare/f?v=3'],
) {
    is shape(get($_->[0])), 'png 40x25';
    is((fetches())[-1]->path, $_->[1]);
}
for my $prefix ('/bare', '/uri') {
    get("$prefix/$_?w=40") for my @names = ('a%20b', 'a+b', 'a%2520b', '100%25_x', 'a%3Fb', '%E5%86%99');
    is join(' ', map { $_->path =~ s{.*/}{}r } (fetches())[-6 .. -1]), "@names";
}

=== the client's headers stay behind, even where proxy_set_header names its credentials
--- config
if ($http_cookie$http_authorization$cookie_id = nothing) { return 404; }
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    proxy_set_header Host $http_host;
    proxy_set_header X-Trace $http_x_trace;
    proxy_set_header X-Leak $http_cookie$http_authorization$cookie_id$http_range$http_if_none_match$http_accept_encoding;
    add_header X-Source $upstream_addr=$upstream_status;
}
--- scenario
release(body => sample('chart.gif'));
my $client = get('/a?w=40', Cookie => 'id=1', Authorization => 'Bearer x', Range => 'bytes=0-', 'If-None-Match' => '"x"',
    'Accept-Encoding' => 'gzip', Accept => 'image/webp', 'X-Api-Key' => 1, 'X-Trace' => 7, body => 'stray');
is $client->status . ' ' . $client->header('X-Source'), "206 $ENV{TEST_NGINX_ORIGIN}=200";
my ($fetch) = fetches();
is join(' ', sort grep { $_ ne 'Connection' } $fetch->{head} =~ /^([\w-]+):/mg), 'Host User-Agent X-Trace';
is $fetch->header('Host') . $fetch->header('X-Trace') . $fetch->{body}, 'localhost7';

=== a bad request is answered before any fetch
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
for (qw(w=0 h=abc q=101 dpr=0 fmt=docx fit=squash position=nowhere background=%3Cscript%3E%0d%0a)) {
    my ($name) = /(\w+)=/;
    my $client = get("/a.jpg?$_");
    ok $client->status == 400 && $client->body =~ /\b$name\b/ && length $client->body < 300, $_;
    is join(' ', map { $client->header($_) } qw(Content-Type X-Content-Type-Options)), 'text/plain; charset=utf-8 nosniff';
}
my $post = get('/a.jpg', method => 'POST', body => 'x');
is $post->status . ' ' . $post->header('Allow'), '405 GET, HEAD';
is fetches() + cache_files(), 0;

=== a missing, forbidden, broken or oversized source is a 4xx, and is remembered
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    image_max_bytes 2m; image_max_pixels 5m;
}
--- scenario
my $jpeg = sample('portrait.jpg');
my %cases = (
    missing => [404, status => 404], gone => [410, status => 410],
    unauthorized => [403, status => 401, 'WWW-Authenticate' => 'Basic'], forbidden => [403, status => 403],
    page => [415, body => '<!doctype html><p>hello', 'Content-Type' => 'image/jpeg'], empty => [415, body => ''],
    half => [422, body => substr $jpeg, 0, length($jpeg) / 2], pixels => [413, body => sample('landscape.jpg')],
    declared => [413, body => 'x' x 3e6, upto => 1],
    endless => [413, body => 'x' x 3e6, upto => 2.5e6, 'Content-Length' => undef],
);
for my $name (sort keys %cases) {
    my ($status, @answer) = @{ $cases{$name} };
    origin(sub { $_->answer(@answer) });
    my @clients = map { get("/$name?w=40") } 1, 2;
    is join(', ', map { $_->outcome } @clients), "$status PASSED, $status WARM", $name;
    is $clients[1]->header('Cache-Control') . $clients[1]->header('WWW-Authenticate'), 'no-store';
}
is scalar(held()), 0, 'no oversized source is read to its end';
is capacity(''), '2+4';

=== an origin that fails or breaks off is a 502 or 504, and is asked again
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_valid any 1m; limit_cold zone=cold;
    proxy_http_version 1.1; image_transform on; image_timeout 1s;
}
--- scenario
my $jpeg = sample('portrait.jpg');
my $half = substr $jpeg, 0, length($jpeg) / 2;
my $chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
my $chunk = sub { sprintf "%x\r\n%s\r\n", length $_[0], $_[0] };
my %cases = (
    closed => [502, sub { $_->break_off }],
    error => [502, sub { $_->answer(status => 500) }],
    redirect => [502, sub { $_->answer(status => 302, Location => '/elsewhere', body => $jpeg) }],
    encoded => [502, sub { $_->answer(body => 'x', 'Content-Encoding' => 'br') }],
    short => [502, sub { $_->answer(body => $jpeg, upto => length $half); $_->break_off }],
    unfinished => [502, sub { $_->finish($chunked . $chunk->($half)); $_->break_off }],
    unmarked => [422, sub { $_->answer(body => $half, 'Content-Length' => undef) }],
    silent => [504, sub { }],
    stalled => [504, sub { $_->answer(body => $jpeg, upto => 9) }],
);
for my $name (sort keys %cases) {
    origin($cases{$name}[1]);
    my $client = get("/$name?w=40");
    is $client->status . $client->header('Location'), $cases{$name}[0], $name;
    origin(sub { $_->finish($chunked . $chunk->(substr $jpeg, 0, 1) . $chunk->(substr $jpeg, 1) . "0\r\n\r\n") });
    is shape(get("/$name?w=40")), 'jpeg 40x60';
}
ok scalar(error_log('Content-Encoding "br"'));
is capacity(''), '2+4';

=== followers share a failure, and error_page can replace it
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; image_transform on;
    proxy_intercept_errors on; error_page 404 502 /sorry;
}
location = /sorry { return 200 sorry; }
--- scenario
for my $status (404, 502) {
    hold();
    my @clients = crowd(10, "/$status.jpg");
    await_active(10);
    release(status => $status);
    is tally(status => @clients) . ' ' . tally(body => @clients), "$status x10 sorry x10";
    is scalar(fetches("/$status.jpg")), 1;
}

=== a map in tenant= or in the key does not change which source $1 names
--- http_config
map $host $shop { "~^(\w+)" $1; }
map $http_user_agent $priority { "~*(bot)" low; }
--- config
proxy_cache c;
proxy_cache_key $priority;
limit_cold zone=cold tenant=$shop;
location ~ ^/proxy/(.+)$ { proxy_pass http://$TEST_NGINX_ORIGIN/$1; image_transform on; }
location ~ ^/files/(.+)$ { alias $TEST_NGINX_FILES/$1; image_transform files; }
--- scenario
put('a.gif', sample('chart.gif'));
release(body => sample('chart.gif'));
is shape(get("/$_/a.gif?w=8", 'User-Agent' => 'robot')), 'png 8x5', $_ for qw(proxy files);
is join(' ', map { $_->path } fetches()), '/a.gif';

=== a gzipped source is inflated, within the limit, and an encoding that is only a slip is ignored
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; image_max_bytes 2m; }
--- scenario
my $gzipped = sub { gzip(\$_[0], \my $bytes); $bytes };
my $gif = sample('chart.gif');
my %cases = (
    always => ['png 8x5', body => $gzipped->($gif), 'Content-Encoding' => 'GZIP'],
    private => ['png 8x5', body => $gzipped->($gif), 'Content-Encoding' => 'gzip', 'Cache-Control' => 'private'],
    slip => ['png 8x5', body => $gif, 'Content-Encoding' => 'aws-chunked'],
    bomb => ['status 413', body => $gzipped->($gif . "\0" x 3e6), 'Content-Encoding' => 'gzip'],
    cut => ['status 422', body => substr($gzipped->($gif), 0, 900), 'Content-Encoding' => 'gzip'],
);
origin(sub { my (undef, @answer) = @{ $cases{ substr $_->path, 1 } }; $_->answer(@answer) });
for my $name (sort keys %cases) {
    my $client = get("/$name?w=8", 'Accept-Encoding' => 'gzip, br');
    is shape($client) . $client->header('Content-Encoding'), $cases{$name}[0], $name;
}
is join('', map { $_->header('Accept-Encoding') } fetches()), '';

=== a source is known by its bytes, however it is labelled or framed
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
my $jpeg = sample('portrait.jpg');
for my $type ('binary/octet-stream', undef, 'image/png', 'text/html') {
    release(body => $jpeg, 'Content-Type' => $type);
    is shape(get('/' . rand() . '?w=40')), 'jpeg 40x60', $type // 'no type';
}
hold();
my $unmarked = ask('/unmarked?w=40');
my $fetch = await_held(1);
$fetch->answer(body => $jpeg, upto => 1, 'Content-Length' => undef);
pause(0.05);
$fetch->finish;
is shape($unmarked) . ', ' . shape(get('/unmarked?w=20')) . ' ' . fetches('/unmarked'), 'jpeg 40x60, jpeg 20x30 1';
release(body => $jpeg, 'Content-Length' => int length($jpeg) / 2);
is get('/understated?w=40')->status, 422;
