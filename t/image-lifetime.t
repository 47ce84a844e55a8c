# How long results live, and what caches further out are told.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== a result lives as long as its source has left, and says so
--- config
proxy_cache c;
limit_cold zone=cold;
cold_ttl_jitter off;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location /valid { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; proxy_cache_valid 1000s; }
location /own { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; image_cache_valid 500s; }
location /ignoring {
    proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; proxy_ignore_headers Cache-Control; proxy_cache_valid 700s;
}
--- scenario
my @cases = (
    ['/aged', 60, 'Cache-Control' => 'max-age=100', Age => 40], ['/silent', 30 * 86_400], ['/valid', 1000], ['/own', 500],
    ['/valid-but-told', 90, 'Cache-Control' => 'max-age=90'], ['/ignoring', 700, 'Cache-Control' => 'no-store'],
);
my $left = sub { (get("$_[0]?w=9")->header('Cache-Control') =~ /^max-age=(\d+)$/)[0] };
for (@cases) {
    my ($path, $expected, @headers) = @$_;
    release(body => sample('chart.gif'), 'Cache-Control' => undef, @headers);
    my $told = $left->($path);
    ok $told <= $expected && $told > $expected - 30, "$path: $told";
}
pause(2);
cmp_ok $left->($_->[0]), '<=', $_->[1] - 2, "$_->[0] counts down" for @cases;
is scalar(fetches()), scalar @cases;

=== no-cache and missing sources are asked for again after ten seconds, and short lifetimes sooner
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
my %first = (short => ['Cache-Control' => 'max-age=1'], 'no-cache' => ['Cache-Control' => 'no-cache'],
    zero => ['Cache-Control' => 'max-age=0'], missing => [status => 404]);
origin(sub { $_->answer(body => sample('chart.gif'), @{ $first{ substr $_->path, 1 } }) });
get("/$_?w=8") for keys %first;
release(body => sample('badge.png'));
is get('/no-cache?w=8')->header('Cache-Control'), 'no-cache';
my $now = sub { join ', ', map { shape(get("/$_?w=8")) } qw(short no-cache zero missing) };
pause(2.1);
is $now->(), 'png 8x8, png 8x5, png 8x5, status 404';
pause(9);
is $now->(), 'png 8x8, png 8x8, png 8x8, png 8x8';

=== a private source gives a private result that is not stored, whatever "expires" says
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_valid 1d; limit_cold zone=cold; image_transform on;
    expires 1y;
}
--- scenario
for my $said ('private, max-age=60', 'no-store') {
    release(body => sample('chart.gif'), 'Cache-Control' => $said);
    my $client = get('/a?w=8');
    is shape($client) . ' ' . $client->header('Cache-Control') . $client->header('Expires'), "png 8x5 $said";
}
is scalar(cache_files()), 0;
release(body => sample('chart.gif'));
is get('/public?w=8')->header('Cache-Control'), 'max-age=31536000', 'otherwise the operator decides';

=== a result behind authentication is private further out
--- config
proxy_cache c;
limit_cold zone=cold;
location /basic/ {
    proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on;
    auth_basic shop; auth_basic_user_file $TEST_NGINX_FILES/users;
    location /basic/open/ { proxy_pass http://$TEST_NGINX_ORIGIN; auth_basic off; }
}
location /request/ {
    proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; auth_request /allow;
    add_header Cache-Control "public, max-age=77, immutable";
}
location = /allow { return 204; }
--- scenario
put(users => "ann:{PLAIN}x\n");
release(body => sample('chart.gif'), 'Cache-Control' => 'public, max-age=600, s-maxage=900');
my @ann = (Authorization => 'Basic YW5uOng=');
for my $expected ('PASSED', 'WARM') {
    my $client = get('/basic/a?w=8', @ann);
    is $client->gate . ' ' . $client->header('Cache-Control'), "$expected private, max-age=600";
    is get('/request/a?w=8')->header('Cache-Control'), 'private, immutable, max-age=77';
    await_active(0);
}
is get('/basic/a?w=8')->status, 401;
like get('/basic/open/a?w=8')->header('Cache-Control'), qr/^public/;

=== no error carries an image's lifetime, here or through a second cache
--- zone: slots=1 queue=0
--- config
location /img/ {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; proxy_read_timeout 1s;
    expires 1y;
    add_header Cache-Control "public, max-age=31536000" always;
}
location /outer/ { proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT/img/; proxy_cache c; proxy_cache_valid any 1y; }
--- scenario
hold();
my $late = ask('/outer/late?w=8');
await_held(1);
my @errors = (get('/outer/shed?w=8'), get('/outer/bad?w=x'), $late);
is join(', ', map { $_->status . ' ' . $_->header('Cache-Control') . $_->header('Expires') } @errors),
    '503 no-store, 400 no-store, 504 no-store';
release(body => sample('chart.gif'));
is shape(get("/outer/$_?w=8")), 'png 8x5' for qw(late shed);

=== an expired result is served while it is made again, or in place of a failure, until its source is gone
--- config
proxy_cache c;
limit_cold zone=cold;
location /grace { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; cold_grace 1m; }
location /error { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
--- scenario
release(body => sample('chart.gif'), 'Cache-Control' => 'max-age=1, stale-if-error=60');
my @webp = (Accept => 'image/webp');
get("/$_?w=8", @webp) for qw(grace grace-private error);
pause(2.1);

release(status => 500);
my $stale = get('/error?w=8', @webp);
is shape($stale) . ' ' . $stale->gate . ' ' . $stale->header('Vary'), 'webp 8x5 STALE Accept';
like $stale->header('Cache-Control'), qr/^max-age=0\b/;
release(status => 404);
is get('/error?w=8', @webp)->status, 404;

for (['/grace', 'max-age=60', 'WARM'], ['/grace-private', 'private', 'PASSED']) {
    my ($path, $said, $gate) = @$_;
    release(body => sample('badge.png'), 'Cache-Control' => $said);
    is shape(get("$path?w=8", @webp)), 'webp 8x5';
    await_active(0);
    my $next = get("$path?w=8", @webp);
    is shape($next) . ' ' . $next->gate, "webp 8x8 $gate";
}

=== a picture that error_page sends in place of another gets no lifetime
--- config
root $TEST_NGINX_FILES;
proxy_cache c;
limit_cold zone=cold;
expires 1y;
error_page 404 =200 /files/default.png?w=8;
location /files/ { image_transform files; }
location /proxy/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_intercept_errors on; image_transform on; }
--- scenario
put('files/default.png', sample('badge.png'));
release(status => 404);
for my $path ('/files/none', '/proxy/none', '/proxy/none') {
    my $client = get($path);
    is shape($client) . ' ' . $client->header('Cache-Control') . $client->header('Expires'), 'png 8x8 no-store';
}
is get('/files/default.png?w=8')->header('Cache-Control'), 'max-age=31536000';
