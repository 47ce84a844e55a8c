# That each event and level reaches cold_metrics, exactly. What is made of them is tested with the status page.
use Coldgate;
run_suite();

__DATA__

=== outcomes agree with the access log, across workers and a reload
--- zone: slots=1 queue=1
--- config
location /p/ { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; error_page 503 /health; }
location = /metrics { cold_metrics; }
location = /health { cold_health; }
--- scenario
my $levels = sub { join ' ', map { metric($_) } qw(slots slots_in_use queue_depth keys_in_flight cache_lock_waiters
    cache_lock_max_waiters origin_concurrency_per_object) };
hold();
my @clients = (map({ park('/p/a') } 1 .. 6), map { park('/p/b') } 1 .. 3);
is get('/p/c')->gate, 'REJECTED';
is $levels->(), '1 1 1 2 7 5 1';
is get('/health')->status . get('/health?ready')->status, 200200, 'overload is no ill health';
pop(@clients)->leave;
await_active(8);
reload();
is $levels->(), '1 1 1 2 6 5 1';
release();
$_->done for @clients;
get('/p/a') for 1 .. 30;
await_active(0);
is join(' ', map { metric(requests_total => lc) . '=' . access_log("^/p/.* $_\$") } qw(WARM PASSED DELAYED COALESCED REJECTED)),
    '30=30 1=1 1=1 7=7 1=1';
is join(' ', map { metric($_) } qw(origin_requests_total fill_seconds_count wait_seconds_count cache_misses_total)), '2 2 10 10';
is metric(refusals_total => 'queue_full'), 1;
is $levels->(), '1 0 0 0 0 0 0';

=== the handlers pass no gate, and take GET and HEAD
--- zone: slots=1 queue=0
--- config
limit_cold zone=cold; proxy_cache c;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location = /metrics { cold_metrics; }
location = /status { cold_status; }
location = /health { cold_health; }
--- scenario
hold();
park('/a?secret=hunter2');
is join(', ', map { my $got = get($_); $got->status . ' ' . $got->header('Content-Type') =~ s/;.*//r } qw(/metrics /status /health)),
    '200 text/plain, 200 text/html, 200 application/json';
is decode_json(get('/status', Accept => 'application/json')->body)->{zones}[0]{gate}{working}, 1;
unlike get('/status?format=json')->body, qr/hunter2/;
is get('/health', method => 'HEAD')->status . get('/metrics', method => 'POST', body => 'x')->status, 200405;
release();

=== the lock's timeout and its age
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_lock on; proxy_cache_lock_timeout 900ms; proxy_cache_lock_age 300ms;
}
location = /metrics { cold_metrics; }
--- scenario
hold();
my $leader = park('/a');
is tally(status => crowd(5, '/a')), '503 x5';
is metric('cache_lock_timeouts_total') . ' ' . metric('cache_lock_age_releases_total'), '5 1';
release();

=== a dead worker's waiters and fetches are taken off
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
location = /metrics { cold_metrics; }
--- expected_alert: exited on signal 9
--- scenario
hold();
park('/a') for 1 .. 4;
is metric('cache_lock_waiters'), 3;
kill KILL => workers();
until_true('new workers', sub { error_log('exited on signal 9') == 3 });
is join(' ', map { metric($_) } qw(cache_lock_waiters slots_in_use origin_concurrency_per_object origin_requests_total)), '0 0 0 1';

=== retries, their budget and the breaker
--- http_config
upstream twice { server $TEST_NGINX_ORIGIN max_fails=0; server $TEST_NGINX_ORIGIN max_fails=0; }
--- config
limit_cold zone=cold;
location /next/ { proxy_pass http://twice; proxy_next_upstream http_503; }
location / { proxy_pass http://$TEST_NGINX_ORIGIN; cold_retry tries=3 base=1ms budget=0%; cold_breaker failures=9 cooldown=1m; }
location = /metrics { cold_metrics; }
--- scenario
my $counts = sub { join ' ', map { metric($_) } qw(origin_requests_total origin_retries_total origin_retries_denied_total
    origin_failures_total breaker_openings_total breakers_open) };
release(status => 503);
get('/next/a');
is $counts->() . ', ' . fetches(), '2 1 0 2 0 0, 2';
get("/$_") for 1 .. 6;
is $counts->() . ', ' . fetches(), '11 6 1 11 1 1, 11';
is metric(refusals_total => 'breaker'), 2;

=== transforms, refreshes and purges
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
location = /metrics { cold_metrics; }
location = /purge { cold_purge token=secret; }
--- scenario
my $source = sample('landscape.jpg');
origin(sub { $_->answer($_->path =~ /missing/ ? (status => 404) : (body => $_->path =~ /broken/ ? 'no picture' : $source)) });
my $made = sum0(map { length get("/a.jpg?w=$_")->body } 30, 60);
get("/$_.jpg?w=30") for qw(a missing broken);
is join(' ', map { metric($_) } qw(transform_seconds_count transform_failures_total source_bytes_total result_bytes_total origin_requests_total)),
    join ' ', 2, 1, 2 * length $source, $made, 3;
cmp_ok metric('memory_budget_bytes'), '>', 0;
purge('source=/a.jpg&soft=1');
get('/a.jpg?w=30');
await_active(0);
is join(' ', metric('purged_entries_total'), metric(cache_misses_total => 'expired'), metric('requests_total')), '3 1 6';
