# Sources that a URL carries: on other hosts, and on this one. Every name resolves to a mock on loopback.
use strict;
use warnings;

use Coldgate;
my $scratch = $Coldgate::Setup::SCRATCH;
system("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=secure.cdn.test "
    . "-keyout $scratch/key.pem -out $scratch/cert.pem 2>/dev/null") == 0 or die 'openssl failed';
run_suite();

__DATA__

=== an allowed host is fetched at the address that was checked, and no other is fetched at all
--- http_config
upstream cdn.test { server 127.0.0.1:$TEST_NGINX_SERVER_PORT; }
--- config
proxy_cache c;
limit_cold zone=cold;
resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off;
proxy_set_header Host $host;
location /img/ {
    proxy_pass $image_source; image_transform on; image_timeout 1s;
    image_allow_host cdn.test private; image_allow_host public.test 127.0.0.1;
}
location /strict/ { proxy_pass $image_source; image_transform on; image_allow_host cdn.test; }
location /none/ { proxy_pass $image_source; image_transform on; }
--- scenario
my @asked;
resolver(sub { push @asked, @_; $_[0] =~ /^unknown/ ? [] : $_[0] =~ /^silent/ ? undef : ['127.0.0.1'] });
release(body => sample('chart.gif'), 'X-Accel-Redirect' => '/stub', 'X-Accel-Expires' => 0);
my $port = $ENV{TEST_NGINX_ORIGIN_PORT};
is shape(get("/img/$_")), 'png 8x5', $_ for "http://cdn.test:$port/a%20b.gif?w=8", "http%3A%2F%2Fcdn.test%3A$port%2Fa%2520b.gif?w=8",
    "?w=8&url=http://cdn.test:$port/a%2520b.gif";
is shape(get("/img/http://cdn.test:$port/a%20b.gif?w=16")), 'png 16x10';
is join(', ', map { $_->header('Host') . $_->path } fetches()), "cdn.test:$port/a%20b.gif";

my %statuses = (
    "/img/http://other.test:$port/a" => 403, "/img/http://notcdn.test:$port/a" => 403, "/none/http://cdn.test:$port/a" => 403,
    "/img/http://public.test:$port/a" => 403, "/strict/http://cdn.test:$port/a%20b.gif" => 403, "/img/http://127.0.0.1:$port/a" => 403,
    "/img/http://unknown.cdn.test:$port/a" => 502, "/img/http://silent.cdn.test:$port/a" => 504,
    '/img/a.gif' => 400, "/img/?url=http://cdn.test:$port/a%0d%0aX:1" => 400, "/img/?url=http://u:p\@cdn.test:$port/a" => 400,
);
is get($_)->status, $statuses{$_}, $_ for sort keys %statuses;
is scalar(fetches()), 1;
is join(' ', uniq sort @asked), 'cdn.test public.test silent.cdn.test unknown.cdn.test';
ok scalar(error_log('has no public address'));
await_active(0);

=== redirects are followed three times, each is checked, and credentials stay with the first host
--- config
location /img/ {
    proxy_pass $image_source; proxy_cache c; limit_cold zone=cold; image_transform on;
    resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off;
    image_allow_host cdn.test private; image_allow_host public.test;
    proxy_set_header Authorization secret; proxy_set_header X-Api-Key secret;
}
--- scenario
resolver(sub { ['127.0.0.1'] });
my $port = $ENV{TEST_NGINX_ORIGIN_PORT};
my %to = (
    '/d/three' => 'two', '/d/two' => '../one', '/one' => "//b.cdn.test:$port/end", '/four' => '/d/three', '/self' => '/self',
    '/stranger' => "http://other.test:$port/end", '/inside' => "http://public.test:$port/end", '/file' => 'file:///a.gif',
);
origin(sub { $_->answer(body => sample('chart.gif'), $to{ $_->path } ? (status => 302, Location => $to{ $_->path }) : ()) });
my @clients = map { ask("/img/http://cdn.test:$port/d/three?w=$_") } 8, 16;
is join(', ', map { shape($_) } @clients), 'png 8x5, png 16x10';
is join(', ', map { $_->path . ' ' . $_->header('Authorization') . $_->header('X-Api-Key') } fetches()),
    '/d/three secretsecret, /d/two secretsecret, /one secretsecret, /end ';
is +(fetches('/end'))[0]->header('Host'), "b.cdn.test:$port";

my %statuses = (four => 502, self => 502, stranger => 403, inside => 403, file => 502);
for my $name (sort keys %statuses) {
    my $client = get("/img/http://cdn.test:$port/$name");
    is $client->status . $client->header('Location'), $statuses{$name}, $name;
    unlike $client->body, qr/\.test/;
}
is fetches('/end') . ' ' . fetches('/self'), '1 4';

origin(sub { $_->answer($_->path eq '/avatar' ? (status => 302, Location => '/v1', 'Cache-Control' => 'no-store') : (body => sample('chart.gif'))) });
like get("/img/http://cdn.test:$port/avatar?w=$_")->header('Cache-Control'), qr/^max-age=(8|9|10)$/, 'a redirect bounds it' for 8, 9;

=== TLS is verified and names its server, whatever the proxy_ssl directives say
--- http_config
server {
    listen 127.0.0.1:$TEST_NGINX_SPARE ssl;
    ssl_certificate $TEST_NGINX_SCRATCH/cert.pem;
    ssl_certificate_key $TEST_NGINX_SCRATCH/key.pem;
    location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header X-Name $ssl_server_name; }
}
--- config
proxy_cache c;
limit_cold zone=cold;
resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off;
image_allow_host cdn.test private;
proxy_ssl_verify off;
proxy_ssl_name secure.cdn.test;
location /system/ { proxy_pass $image_source; image_transform on; }
location /trusting/ { image_transform files; proxy_ssl_trusted_certificate $TEST_NGINX_SCRATCH/cert.pem; }
--- scenario
resolver(sub { ['127.0.0.1'] });
release(body => sample('chart.gif'));
is get("/system/https://secure.cdn.test:$ENV{TEST_NGINX_SPARE}/a?w=8")->status, 502;
is get("/trusting/https://wrong.cdn.test:$ENV{TEST_NGINX_SPARE}/a?w=8")->status, 502;
is error_log('certificate verify error') . error_log('certificate does not match') . fetches(), 110;
is shape(get("/trusting/https://secure.cdn.test:$ENV{TEST_NGINX_SPARE}/a?w=8")), 'png 8x5';
is +(fetches())[0]->header('X-Name'), 'secure.cdn.test';

=== the origin's headers do not go to another host
--- config
location = /_next/image {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_set_header Authorization secret;
    proxy_cache c; limit_cold zone=cold; image_transform on; image_dialect next;
    resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off; image_allow_host cdn.test private;
}
--- scenario
resolver(sub { ['127.0.0.1'] });
release(body => sample('badge.png'));
is shape(get("/_next/image?url=$_&w=64&q=75")), 'png 64x64' for '/own.png', "http://cdn.test:$ENV{TEST_NGINX_ORIGIN_PORT}/far.png";
is join(', ', map { $_->path . ' ' . $_->header('Authorization') } fetches()), '/own.png secret, /far.png ';

=== a path in a parameter is escaped again, and cannot reach a protected location
--- config
root $TEST_NGINX_FILES;
proxy_cache c;
limit_cold zone=cold;
image_dialect next;
if ($request_uri ~ ^/drafts/) { return 404; }
location = /proxy { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location = /prefix { proxy_pass http://$TEST_NGINX_ORIGIN/bucket/; image_transform on; }
location = /variable { proxy_pass http://$TEST_NGINX_ORIGIN/bucket$image_source; image_transform on; }
location = /whole { proxy_pass http://$TEST_NGINX_ORIGIN$request_uri; image_transform on; }
location = /files { image_transform files; }
location = /staff { image_transform files; auth_basic staff; auth_basic_user_file $TEST_NGINX_FILES/users; }
location /internal/ { internal; }
location /basic/ { auth_basic members; auth_basic_user_file $TEST_NGINX_FILES/users; }
location /request/ { auth_request /stub; }
location /office/ { allow 127.0.0.1; deny all; }
location /cookie/ { if ($cookie_pass = '') { return 403; } }
location /closed/ { return 404; }
location ~ /\. { deny all; }
location / { return 404; }
--- scenario
put(users => "ann:{PLAIN}x\n");
my @protected = qw(/internal/a /basic/a /request/a /office/a /cookie/a /closed/a /drafts/a /.git/a //basic/a /./basic/a /%2562asic/a);
put(s/%2562/b/r, sample('badge.png')) for map { substr $_, 1 } grep { !m{^//} } @protected, '/a b#?.png';
release(body => sample('badge.png'));
for my $location (qw(/proxy /prefix /variable /whole /files)) {
    is shape(get("$location?url=/a%2520b%2523%253F.png&w=64&q=75")), 'png 64x64', $location;
    is get("$location?url=$_&w=64&q=75", Cookie => 'pass=1')->status, m{^//} ? 400 : 403, "$location $_" for @protected, '/basic/none';
    is get("$location?url=$_&w=64&q=75")->status, 400, "$location $_" for '/x/../basic/a', '/x/%252e%252e/basic/a', '/a%0d%0aX:1', '/a%2500';
}
is join(' ', map { $_->path } fetches()), '/a%20b%23%3F.png /bucket/a%20b%23%3F.png';
is shape(get('/staff?url=/basic/a&w=64&q=75', Authorization => 'Basic YW5uOng=')), 'png 64x64', 'the same users may';
is get('/files?url=/basic/a&w=64&q=75')->status, 403, 'and that leaves nothing for others';
await_active(0);

=== "location /" protects a path unless it turns every path away
--- config
root $TEST_NGINX_FILES;
location = /image { image_transform files; image_dialect next; proxy_cache c; limit_cold zone=cold; }
location / { rewrite ^/private/ /login redirect; }
--- scenario
put($_, sample('badge.png')) for qw(a b private/a);
is join(' ', map { get("/image?url=$_&w=64&q=75")->status } qw(/a /private/a)), '200 403';
reload(sub { s/rewrite \^.*?;/internal;/ });
is get('/image?url=/b&w=64&q=75')->status, 403;
