# The metrics, alert rules and dashboard, against a real Prometheus.
use strict;
use warnings;

use Coldgate;
use Coldgate::Prometheus;
run_suite();

__DATA__

=== promtool accepts the metrics and the rules, and the manual covers both
--- config
image_store redis://127.0.0.1:$TEST_NGINX_SPARE;
location = /metrics { cold_metrics; }
--- scenario
my $metrics = put('metrics', get('/metrics')->body);
is `promtool check metrics <$metrics 2>&1`, '';
like `promtool test rules monitoring/alerts-test.yml 2>&1`, qr/SUCCESS/;
my ($manual, $runbook, $rules) = map { join '', lines($_) } qw(docs/monitoring.md docs/runbook.md monitoring/alerts.yml);
is join(' ', grep { $manual !~ /`$_`/ } map { /^# TYPE (\S+)/ } lines($metrics)), '', 'each metric is in the manual';
is join(' ', grep { $runbook !~ /^### $_$/m } $rules =~ /alert: (\w+)/g), '', 'each alert is in the runbook';

=== each alert is raised by its fault, and each query of the dashboard has an answer
--- zone: slots=4 queue=0
--- config
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold;
location /hot { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_lock_timeout 2m; proxy_cache_lock_age 2m; proxy_read_timeout 2m; }
location /slow { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_lock_timeout 1s; proxy_cache_lock_age 100ms; }
location /failing { proxy_pass http://$TEST_NGINX_ORIGIN; cold_retry tries=3 base=1ms cap=5ms budget=100%; }
location /dead { proxy_pass http://127.0.0.1:$TEST_NGINX_SPARE; cold_breaker failures=1 cooldown=1m; }
location /disk { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; }
location /shared/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; image_store redis://127.0.0.1:$TEST_NGINX_SPARE; }
location = /metrics { cold_metrics; }
--- expected_alert: c_cache
--- scenario
my $prometheus = Coldgate::Prometheus->new;
origin(sub { $_->answer(body => sample('landscape.jpg')) });
is get('/img/a.jpg?w=40')->status, 200 for 1, 2;
is join(' ', grep { $_ ne 'ColdgateStoreFailing' } keys %{ { $prometheus->alerts } }), '', 'none at first, but for the store that is not there';

origin(sub { $_->answer(status => 503) if $_->path =~ /failing/ });
my @crowd = crowd(520, '/hot');
my $slow = ask('/slow');
await_held(2);
is tally(outcome => crowd(30, '/slow')), '503 REJECTED x30';
get("/failing$_") for 1 .. 5;
get('/dead');
my $disk = ask('/disk');
my $fetch = await_held(3);
rename "$ENV{TEST_NGINX_SERVROOT}/c_cache", "$ENV{TEST_NGINX_SERVROOT}/gone" or die $!;
put("$ENV{TEST_NGINX_SERVROOT}/c_cache", 'not a directory');
$fetch->answer;

# Those that must hold for minutes are pending. promtool's cases cover the rest of their way.
my %expected = (map({ ("Coldgate$_" => 'firing') } qw(HotKey LockAgeReleases BreakerOpen CacheWriteFailures)),
    map { ("Coldgate$_" => 'pending') } qw(LockTimeouts Retries Refusals StoreFailing));
eval { until_true('the alerts', sub { pause(0.5); Test::More::eq_hash({ $prometheus->alerts }, \%expected) }) };
is_deeply { $prometheus->alerts }, \%expected;

my $dashboard = JSON::PP::decode_json(join '', lines('monitoring/dashboard.json'));
my @variables = map { $_->{query} =~ /^label_values\((.*), (\w+)\)$/ ? qq{$1 and on ($2) coldgate_slots{$2!=""}} : () }
    @{ $dashboard->{templating}{list} };
is scalar(@variables), 2;
my $has_cgroup = get('/metrics')->body =~ /cgroup/;
for my $query (@variables, map { $_->{expr} } map { @{ $_->{targets} } } @{ $dashboard->{panels} }) {
    my @series = $prometheus->query($query =~ s/\$__rate_interval/1m/gr =~ s/\$instance/.*/gr =~ s/\$zone/cold/gr);
    ok $query =~ /cgroup/ ? @series || !$has_cgroup : grep({ $_->{value}[1] ne 'NaN' } @series), $query;
}
release();
