# Slots, the queue and the refusal.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== cold keys take the slots, then the queue, and the rest are refused while hits go on
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
is get('/warm')->outcome, '200 PASSED';
hold();
my @admitted = map { park("/cold$_") } 1 .. 6;
is scalar(held()), 2, 'two at the origin';

my $refused = get('/cold7', keep => 1);
is $refused->outcome, '503 REJECTED';
is $refused->body, 'Origin capacity is temporarily full.';
is $refused->header('Content-Type'), 'text/plain; charset=utf-8';
is $refused->header('Cache-Control'), 'no-store';
is get('/warm', after => $refused)->outcome, '200 WARM', 'a hit, on the connection that was refused';
is join(',', sort(uniq(map { get('/cold7')->header('Retry-After') } 1 .. 60))), '1,2,3';

release();
is tally(outcome => @admitted), '200 DELAYED x4, 200 PASSED x2';
is $admitted[0]->header('X-Wait'), '0.000';
cmp_ok $admitted[2]->header('X-Wait'), '>', 0;
is peak(), 2;
is get('/cold7')->outcome, '200 PASSED', 'the refusal was not cached';
is capacity(''), '2+4';

=== the queue is first come, first served
--- zone: slots=1 queue=4
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
--- scenario
hold();
my @clients = map { park("/$_") } 1 .. 5;
release();
$_->done for @clients;
is join(' ', map { $_->path } fetches()), '/1 /2 /3 /4 /5';

=== a request that waits out its time is refused, and its followers with it
--- zone: slots=1 queue=1 wait=700ms
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_lock_timeout 1m;
    proxy_cache_valid any 1m; limit_cold zone=cold;
}
--- scenario
hold();
my $busy = park('/busy');
my $leader = park('/key');
my @followers = crowd(30, '/key');
is tally(outcome => $leader, @followers), '503 REJECTED x31';
cmp_ok $leader->header('X-Wait'), '>=', 0.7;
release();
$busy->done;
is get('/key')->body, '/key v1', 'no fetch, no lock left, and nothing cached';

=== a request whose turn cannot come in time does not wait for it
--- zone: slots=1 queue=50 wait=500ms
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
--- scenario
hold();
for (1 .. 3) {
    my $client = ask("/slow$_");
    my $fetch = await_held(1);
    pause(0.9);
    $fetch->answer;
    $client->done;
}
my $busy = ask('/busy');
await_held(1);
my $hopeless = get('/hopeless');
is $hopeless->outcome . ' ' . $hopeless->header('X-Wait'), '503 REJECTED 0.000';
is scalar(error_log('no slot can come free in time')), 1;

=== the slot comes back however the fetch ends
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold;
    location /timeout { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_read_timeout 100ms; }
    location /closed { proxy_pass http://127.0.0.1:$TEST_NGINX_SPARE; }
}
--- scenario
origin(sub { $_->break_off });
is get('/dropped')->status, 502;
origin(sub { $_->answer(upto => 2); $_->break_off });
is get('/cut')->status, 'cut';
origin(sub { $_->finish("HTTP/1.1 200 OK\r\nnot\0a header\r\n\r\n") });
is get('/nonsense')->status, 502;
release(status => 500);
is get('/error')->status, 500;
release();
is get('/head', method => 'HEAD')->status, 200;
is get('/range', Range => 'bytes=0-1')->status, 200;
release(ETag => '"a"', 'Accept-Ranges' => 'bytes');
is get('/unchanged', 'If-None-Match' => '"a"')->status, 304;
is get('/precondition', 'If-Match' => '"b"')->status, 412;
is get('/unsatisfiable', Range => 'bytes=999-')->status, 416;
hold();
is get('/timeout')->status, 504;
is get('/closed')->status, 502;
is capacity(''), '2+4';

=== a client that reads nothing holds no slot
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
--- scenario
release(body => 'x' x 30e6);
my @readers = map { Coldgate::Client::dial($ENV{TEST_NGINX_SERVER_PORT}) } 1 .. 2;
syswrite $readers[$_], "GET /big$_ HTTP/1.0\r\n\r\n" for 0, 1;
until_true('both to be stored', sub { 2 == grep { !/\.\d+$/ } cache_files() });
hold();
my @next = map { park("/next$_") } 1 .. 2;
await_held(2);
release();
is tally(outcome => @next), '200 PASSED x2';

=== waiting clients that leave free their places at once, and start no work
--- zone: slots=1 queue=4 wait=1m
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
hold();
my $busy = park('/busy');
my @leaving = (ask('/a'), ask('/b'), ask_http2('/c'), ask_http2('/d'));
await_active(5);
push @leaving, ask('/busy'), ask_http2('/busy');
await_active(7);
is get('/e')->status, 503;
$_->leave for @leaving;
await_active(1);
is scalar(access_log(' 499 ')), 6;
my $next = park('/e');
release();
is $next->outcome, '200 DELAYED';
is join(' ', map { $_->path } fetches()), '/busy /e';
is capacity(''), '1+4';

=== waiters leave connections for hits
--- zone: slots=1 queue=2000 wait=1m
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; proxy_cache_lock_timeout 1m;
    limit_cold zone=cold;
}
--- scenario
reload(sub { s/worker_connections\s+\d+/worker_connections 64/ });
get('/warm');
hold();
my @clients = map { my $client = ask($_ % 2 ? '/one-key' : "/key$_"); pause(0.002); $client } 1 .. 300;
pause(0.2);
is tally(outcome => map { get('/warm') } 1 .. 30), '200 WARM x30';
release();
like tally(status => @clients), qr/^200 x\d+, 503 x\d+$/;
ok scalar(error_log('worker_connections are running out'));

=== the refusal's status, text, delay and log level can be set, and a flood of them is logged briefly
--- zone: slots=1 queue=0
--- config
limit_cold_status 429;
limit_cold_retry_after 60s;
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    limit_cold_message "Bitte später."; limit_cold_log_level notice;
}
--- scenario
hold();
my $busy = park('/busy');
my $started = time;
my @refused = map { get("/$_") } 1 .. 300;
my $seconds = time - $started + 1;
is tally(status => @refused), '429 x300';
is $refused[0]->body, 'Bitte später.';
my @delays = map { $_->header('Retry-After') } @refused;
ok min(@delays) >= 30 && max(@delays) <= 90 && uniq(@delays) > 20;
my $lines = error_log('\[notice\].*limiting cold requests by zone "cold": the queue is full');
ok $lines >= 1 && $lines <= 3 * $seconds, "$lines lines";
pause(1.1);
get("/$_") for 1 .. 30;
ok scalar(error_log('\(\d+ more since'));

=== error_page replaces the body, and cannot make a refusal cacheable
--- zone: slots=1 queue=0
--- config
expires 1y;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; error_page 503 /sorry; }
location /ok/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; error_page 503 =200 /sorry; }
location = /sorry { return 200 'sorry'; }
--- scenario
hold();
my $busy = park('/busy');
for (['/a', 503], ['/ok/a', 200]) {
    my $client = get($_->[0]);
    is $client->outcome . ' ' . $client->body, "$_->[1] REJECTED sorry";
    is $client->header('Cache-Control') . $client->header('Expires'), 'no-store';
    like $client->header('Retry-After'), qr/^[123]$/;
}

=== a dry run counts, and holds nobody up
--- zone: slots=1 queue=1
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; limit_cold_dry_run on; }
location /real/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
--- scenario
hold();
my @clients = map { park("/$_") } 1 .. 3;
await_held(3);
release();
is join(', ', map { $_->outcome } @clients), '200 PASSED, 200 DELAYED_DRY_RUN, 200 REJECTED_DRY_RUN';
is scalar(error_log('dry run')), 1;
is capacity('/real'), '1+1';

=== zones are separate, and "off" cancels an inherited gate
--- zone: slots=1 queue=0
--- http_config
limit_cold_zone zone=other:32k slots=2 queue=1;
--- config
limit_cold zone=cold;
proxy_cache c;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /other/ { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold zone=other; }
location /free/ { proxy_pass http://$TEST_NGINX_ORIGIN; limit_cold off; }
--- scenario
hold();
my @clients = map { park($_) } '/a', '/other/a', '/other/b', '/free/a', '/free/b';
await_held(5);
is get('/b')->status, 503;
release();
is tally(outcome => @clients), '200  x2, 200 PASSED x3';

=== slots=auto is logged, and a zone that is too small says so and still works
--- zone: slots=auto
--- http_config
limit_cold_zone zone=small:32k slots=1 queue=5000 wait=1m;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=small; }
--- scenario
until_true('the log', sub { error_log('is too small') });
my ($slots) = join('', error_log()) =~ /limit_cold_zone "cold": slots=(\d+) queue=256 wait=5000ms/;
cmp_ok $slots, '>=', 16;
my ($holds) = join('', error_log()) =~ /"small" is too small: it holds (\d+)/;
hold();
my @clients = map { ask("/$_") } 1 .. $holds + 10;
until_true('refusals', sub { 10 == grep { $_->has_ended } @clients });
release();
is tally(status => @clients), "200 x$holds, 503 x10";
ok scalar(error_log('the zone is full'));

=== a location whose answers are never stored says why, once
--- config
limit_cold zone=cold;
location /none/ { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /lifetime/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; }
location /cookie/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; }
location /private/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; }
location /unbuffered/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_buffering off; }
location /condition/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_no_cache 1; }
location /mixed/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; }
--- scenario
for (
    [none => 'no "proxy_cache"'], [unbuffered => 'proxy_buffering'], [condition => 'proxy_no_cache'],
    [lifetime => 'proxy_cache_valid', 'Cache-Control' => undef], [cookie => 'Set-Cookie', 'Set-Cookie' => 'a=b'],
    [private => 'Cache-Control: private', 'Cache-Control' => 'private'],
) {
    my ($name, $reason, @headers) = @$_;
    release(@headers);
    get("/$name/$_") for 1 .. 12;
    my @lines = error_log(qq{location "/$name/" has been stored so far});
    ok @lines == 1 && $lines[0] =~ /\[warn\].*\Q$reason/, $name or diag @lines;
}
release(status => 404);
get('/mixed/missing');
release();
get('/mixed/public');
release('Cache-Control' => 'private');
get('/mixed/private');
is scalar(error_log('"/mixed/"')), 0;
