# The gate, everywhere that nginx goes.
use strict;
use warnings;

use Coldgate;
my $scratch = $Coldgate::Setup::SCRATCH;
system("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=secure "
    . "-keyout $scratch/key.pem -out $scratch/cert.pem 2>/dev/null") == 0 or die 'openssl failed';
run_suite();

__DATA__

=== every kind of upstream is gated and coalesced
--- http_config
upstream kept { server $TEST_NGINX_ORIGIN; keepalive 4; }
upstream balanced { zone balanced 64k; least_conn; server 127.0.0.1:1 down; server $TEST_NGINX_ORIGIN; }
upstream secure { server 127.0.0.1:$TEST_NGINX_SPARE; }
fastcgi_cache_path $TEST_NGINX_SERVROOT/f_cache keys_zone=f:1m;
scgi_cache_path $TEST_NGINX_SERVROOT/s_cache keys_zone=s:1m;
uwsgi_cache_path $TEST_NGINX_SERVROOT/u_cache keys_zone=u:1m;
server {
    listen 127.0.0.1:$TEST_NGINX_SPARE ssl;
    ssl_certificate $TEST_NGINX_SCRATCH/cert.pem;
    ssl_certificate_key $TEST_NGINX_SCRATCH/key.pem;
    if ($ssl_server_name != secure) { return 421; }
    location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
}
--- config
limit_cold zone=cold;
proxy_cache c;
proxy_cache_lock on;
resolver 127.0.0.1:$TEST_NGINX_SPARE ipv6=off;
set $block balanced;
set $address $TEST_NGINX_ORIGIN;
set $name origin.test:$TEST_NGINX_ORIGIN_PORT;
location /kept/ { proxy_pass http://kept; proxy_http_version 1.1; proxy_set_header Connection ""; }
location /block/ { proxy_pass http://$block; }
location /address/ { proxy_pass http://$address; }
location /name/ { proxy_pass http://$name; }
location /tls/ {
    proxy_pass https://secure; proxy_ssl_server_name on; proxy_ssl_verify on;
    proxy_ssl_trusted_certificate $TEST_NGINX_SCRATCH/cert.pem;
}
location /if-own/ { if ($host) { proxy_pass http://$TEST_NGINX_ORIGIN; } }
location /if-outer/ { proxy_pass http://$TEST_NGINX_ORIGIN; if ($host) { set $x 1; } }
location /except/ { proxy_pass http://$TEST_NGINX_ORIGIN; limit_except POST { allow all; } }
location /fastcgi/ {
    fastcgi_pass $TEST_NGINX_ORIGIN; fastcgi_param REQUEST_URI $request_uri;
    fastcgi_cache f; fastcgi_cache_key $uri; fastcgi_cache_lock on; fastcgi_cache_use_stale error;
}
location /scgi/ {
    scgi_pass $TEST_NGINX_ORIGIN; scgi_param REQUEST_URI $request_uri; scgi_cache s; scgi_cache_key $uri;
}
location /uwsgi/ {
    uwsgi_pass $TEST_NGINX_ORIGIN; uwsgi_param REQUEST_URI $request_uri;
    uwsgi_cache u; uwsgi_cache_key $uri; uwsgi_cache_lock on;
}
--- scenario
resolver(sub { ['127.0.0.1'] });
for my $kind (qw(kept block address name tls if-own if-outer except fastcgi scgi uwsgi)) {
    hold();
    my @clients = map { crowd(3, "/$kind/$_") } 1 .. 4;
    await_held(2);
    await_active($kind eq 'tls' ? 14 : 12);
    release();
    is tally(outcome => @clients), '200 COALESCED x8, 200 DELAYED x2, 200 PASSED x2', $kind;
    is tally(body => @clients), join ', ', map { "/$kind/$_ v1 x3" } 1 .. 4;
}
is peak(), 2;

my $before = connections();
get("/kept/again$_") for 1 .. 30;
cmp_ok connections() - $before, '<=', 3, 'one kept connection to a worker';

expired('/fastcgi/lenient');
expired('/fastcgi/strict', 'Cache-Control' => 'max-age=9, must-revalidate');
hold();
my @busy = map { park("/kept/busy$_") } 1 .. 6;
is join(', ', map { get("/fastcgi/$_")->outcome } qw(lenient strict)), '200 STALE, 503 REJECTED';

=== proxy_next_upstream works within one slot, and waiting leaves no trace in $upstream_addr
--- zone: slots=1
--- http_config
upstream pair { server 127.0.0.1:$TEST_NGINX_SPARE max_fails=0; server $TEST_NGINX_ORIGIN backup; }
--- config
location / { proxy_pass http://pair; proxy_cache c; limit_cold zone=cold; add_header X-Tries $upstream_status; }
--- scenario
hold();
my @clients = map { park("/$_") } 1, 2;
release();
is join(' / ', map { $_->header('X-Tries') } @clients), '502, 200 / 502, 200';

=== request bodies wait in the queue, whole
--- zone: slots=1
--- config
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /streamed { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_request_buffering off; }
--- scenario
my $body = join '', map { "$_," } 1 .. 100_000;
for my $path ('/buffered', '/streamed') {
    hold();
    my $busy = park('/busy');
    my $client = park($path, method => 'POST', 'Content-Length' => length $body);
    $client->more($body);
    pause(0.2);
    release();
    is $client->outcome, '200 DELAYED';
    ok((fetches($path))[0]{body} eq $body, $path);
}
my $slow = park('/slow', method => 'POST', 'Content-Length' => 9);
is get('/other')->outcome, '200 PASSED', 'an upload in progress holds no slot';

=== subrequests are gated, and one slot is enough for a chain of them
--- zone: slots=1 queue=8
--- config
limit_cold zone=cold;
proxy_cache c;
proxy_cache_lock on;
location /part/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /page { proxy_pass http://$TEST_NGINX_ORIGIN; ssi on; ssi_types *; auth_request /part/auth; }
--- scenario
my $page = join '|', map { qq{<!--# include virtual="/part/$_" -->} } 1, 2, 1, 3;
origin(sub { $_->answer($_->path eq '/page' ? (body => $page, 'Content-Type' => 'text/html') : ()) });
is tally(body => crowd(5, '/page')), '/part/1 v1|/part/2 v1|/part/1 v1|/part/3 v1 x5';
is scalar(fetches()), 5;

$page = '<!--# include virtual="/part/held" --><!--# include virtual="/part/queued" -->';
origin(sub { $_->answer(body => $page, 'Content-Type' => 'text/html') if $_->path eq '/page2' });
my $leaving = ask('/page2');
until_true('the first part', sub { fetches('/part/held') });
$leaving->leave;
pause(0.1);
release();
is capacity('/part'), '1+8';

=== error_page and X-Accel-Redirect lead into another gated location, on one slot
--- zone: slots=1 queue=0
--- config
limit_cold zone=cold;
proxy_cache c;
proxy_cache_lock on;
proxy_cache_key $uri;
location /down { proxy_pass http://127.0.0.1:$TEST_NGINX_SPARE; error_page 502 = @backup; }
location /missing { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_intercept_errors on; error_page 404 = /target; }
location @backup { proxy_pass http://$TEST_NGINX_ORIGIN; }
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
is get('/down')->outcome, '200 PASSED', 'the same key does not wait for itself';
my %answers = ('/missing' => [status => 404], '/accel' => ['X-Accel-Redirect' => '/target2']);
origin(sub { $_->answer(@{ $answers{ $_->path } // [] }) });
is get('/missing')->body, '/target v1';
is get('/accel')->body, '/target2 v1';
is capacity(''), '1+0';

=== followers of an X-Accel-Redirect each get their own
--- zone: slots=9
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
location /file { internal; return 200 $args; }
--- scenario
hold();
my @clients = map { ask('/download', User => $_) } 1 .. 5;
await_active(5);
my $redirect = sub { $_->answer('X-Accel-Redirect' => '/file?' . $_->header('User')) };
$redirect->() for await_held(1);
await_held(4);
$redirect->() for held();
is join(' ', map { $_->body } @clients), '1 2 3 4 5';

=== proxy_cache_min_uses still decides what is stored
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_min_uses 3; limit_cold zone=cold; }
--- scenario
is join(' ', map { get('/key')->gate } 1 .. 4), 'PASSED PASSED PASSED WARM';

=== an upgraded connection gives its slot back
--- zone: slots=1 queue=0
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold;
    proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
}
--- scenario
origin(sub { $_->header('Upgrade') ? $_->answer(status => 101, 'Content-Length' => undef, upto => 1) : $_->answer });
my $socket = ask('/chat', Upgrade => 'websocket', Connection => 'upgrade', keep => 1);
until_true('the upgrade', sub { length $socket->{received} });
is get('/other')->outcome, '200 PASSED';
is scalar(held()), 1, 'while it stays open';

=== a refusal behind an error_page has its own status, and a timeout has no lifetime
--- zone: slots=1 queue=0
--- config
add_header Cache-Control max-age=31536000 always;
location /static/ { error_page 404 /not-found; return 404; }
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_read_timeout 1s; limit_cold zone=cold; }
--- scenario
hold();
my $late = park('/late');
is join(', ', map { $_->status . ' ' . $_->header('Cache-Control') } get('/static/a'), $late), '503 no-store, 504 no-store';

=== grpc_pass is gated
--- zone: slots=1 queue=1
--- config
location /call { rewrite ^ /service break; grpc_pass 127.0.0.1:$TEST_NGINX_HTTP2; limit_cold zone=cold; }
location /service { proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
hold();
my @clients = map { park('/call', method => 'POST', body => $_) } qw(a b c);
release();
is join(', ', map { $_->status . ' ' . ($_->gate =~ /(\w+)$/)[0] } @clients), '200 PASSED, 200 DELAYED, 503 REJECTED';
is join('', map { $_->{body} } fetches()), 'ab';

=== a leader whose 412 leads to an error_page gives up the cache lock
--- config
proxy_cache c; proxy_cache_lock on; limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; error_page 412 /page; }
location /named { proxy_pass http://$TEST_NGINX_ORIGIN; error_page 412 @page; }
location = /page { return 200 page; }
location @page { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache off; }
--- scenario
for my $path ('/a', '/named') {
    get($path, 'If-Match' => '"other"');
    is get($path)->outcome, '200 PASSED', $path;
}
await_active(0);
