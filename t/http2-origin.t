# With "proxy_http_version 2", neither a request nor a stored header is text that the module can read.
use strict;
use warnings;

use Coldgate;
Test::More::plan(skip_all => 'this nginx does not proxy HTTP/2') if Coldgate::Setup::version() < 1.029004;
run_suite();

__DATA__

=== an answer to Authorization is not stored, and a copy that must be revalidated replaces no refusal
--- zone: slots=1 queue=0
--- config
location /origin/ { add_header Cache-Control must-revalidate; add_header X-Accel-Expires $arg_life; return 200 "for $http_authorization"; }
location /front/ {
    proxy_pass http://127.0.0.1:$TEST_NGINX_HTTP2/origin/; proxy_http_version 2; proxy_cache c; proxy_cache_use_stale error;
    limit_cold zone=cold;
}
location /busy { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=cold; }
--- scenario
my @requests = ([Authorization => 'Bearer secret-of-ann'], [], []);
is join(', ', map { my $got = get('/front/me?life=600', @$_); $got->body . ' ' . $got->header('X-Cache') } @requests),
    'for Bearer secret-of-ann MISS, for  MISS, for  HIT';
get('/front/old?life=@1000000000');
hold();
my $busy = park('/busy');
is get('/front/old?life=@1000000000')->outcome, '503 REJECTED';
release();
