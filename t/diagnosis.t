# Each kind of stampede, caused on purpose, and what cold_status calls it.
use strict;
use warnings;

use Coldgate;
package Coldgate::Rig { use Coldgate::Watch }

Test::Nginx::Socket::add_block_preprocessor(sub {
    my ($block) = @_;
    $block->set_value(config => <<'END' . $block->config);
proxy_cache c;
proxy_cache_lock on;
limit_cold zone=cold tenant=$http_tenant;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location = /status { cold_status; }
END
});
run_suite();

__DATA__

=== ordinary traffic is calm: hits, new keys, a few followers, a short queue, a 404 and a 500
--- zone: slots=16
--- config
--- scenario
is diagnosis(), 'calm ok';
hold();
my @gallery = ((map { ask("/thumbnail$_") } 1 .. 30), crowd(4, '/thumbnail1'));
await_active(34);
await_zone('a sample of the queue', sub { grep { $_ == 14 } @{ $_->{history}{queued} } });
release();
is tally(status => @gallery), '200 x34';
origin(sub { $_->answer(status => { '/missing' => 404, '/broken' => 500 }->{ $_->path } // 200) });
get($_) for '/missing', '/broken', map { ("/thumbnail$_", "/article$_", "/thumbnail$_") } 1 .. 30;
is diagnosis(), 'calm ok';
is join(' ', uniq @{ zone()->{history}{diagnosis} }), 'calm', 'at no time anything else';
like evidence(), qr/answered 60 of 126 requests/;

=== one hot key
--- config
--- scenario
get("/other$_") for 1 .. 10;
hold();
my @crowd = crowd(200, '/news?id=7&token=s3cret');
await_active(200);
is diagnosis(), 'hot_key warning';
like evidence(), qr{^200 requests wanted localhost/news\?id=\x{2026}&token=\x{2026} at once\. They shared one fill};
is zone()->{hottest_keys}[0]{waiters}, 199;
unlike get('/status?format=json')->body, qr/s3cret/;
release();
is tally(status => @crowd), '200 x200';
is status()->{diagnosis}{kind}, 'hot_key', 'it is still named just after';

=== one hot key that may not be stored, and so fills the gate
--- zone: slots=4 queue=4
--- config
--- scenario
origin(sub { $_->answer('Cache-Control' => 'private') });
get('/cart');
hold();
my @crowd = crowd(15, '/cart');
await_zone('refusals', sub { $_->{totals}{requests}{rejected} == 7 });
is diagnosis(), 'hot_key critical';
like evidence(), qr/4 fetches of it ran at once/;
release();

=== many unique keys
--- config
--- scenario
hold();
my @flood = map { ask("/search?text=$_", Tenant => $_ % 10 ? 'crawler' : 'shop') } 1 .. 200;
await_zone('refusals', sub { $_->{totals}{requests}{rejected} == 194 });
is diagnosis(), 'many_unique_keys critical';
like evidence(), qr/200 cold requests asked for 200 keys.* localhost.search\?text.* Tenant crawler sent 90%.* refused 194 requests/;
release();

=== many unique keys, which the queue absorbs
--- zone: slots=4 queue=256 wait=30s
--- config
--- scenario
hold();
my @flood = map { ask("/$_") } 1 .. 60;
await_active(60);
is diagnosis(), 'many_unique_keys warning';
release();
is tally(status => @flood), '200 x60';

=== replicas duplicating work, as their shield sees it
--- zone: slots=64
--- http_config eval
CORE::join '', map { "proxy_cache_path $ENV{TEST_NGINX_SERVROOT}/${_}_cache keys_zone=r$_:1m use_temp_path=off;" } 2 .. 4
--- config eval
CORE::join '', map { "location /replica$_/ {
    limit_cold off; proxy_cache r$_; proxy_bind 127.0.0.$_; proxy_pass http://127.0.0.1:$ENV{TEST_NGINX_SERVER_PORT}/;
}" } 2 .. 4
--- scenario
hold();
my @clients = map { my $replica = $_; map { ask("/replica$replica/photo$_") } 1 .. 30 } 2 .. 4;
await_active(180);
release();
is tally(status => @clients), '200 x90';
is diagnosis(), 'replica_duplication warning';
like evidence(), qr/30 of 30 cold keys.* from 3 addresses/;

=== an expiry wave that overflows the gate
--- config
--- scenario
origin(sub { $_->answer('X-Accel-Expires' => '@' . (time - 1)) });
get("/$_") for 1 .. 40;
hold();
my @wave = map { ask("/$_") } 1 .. 40;
await_zone('refusals', sub { $_->{totals}{requests}{rejected} == 34 });
is diagnosis(), 'expiry_wave critical';
release();

=== an expiry wave that cold_grace absorbs
--- zone: slots=16
--- config
cold_grace 1h;
--- scenario
origin(sub { $_->answer('X-Accel-Expires' => '@' . (time - 1)) });
get("/$_") for 1 .. 100;
await_zone('some history', sub { @{ $_->{history}{time} } >= 2 });
is diagnosis(), 'calm ok';
release();
is tally(outcome => map { get("/$_") } 1 .. 100), '200 WARM x100';
is diagnosis(), 'expiry_wave warning';

=== a purge wave
--- config
location = /purge { cold_purge token=0123456789abcdef; }
--- scenario
get("/spring/$_") for 1 .. 40;
is get('/purge?prefix=/spring/', method => 'POST', Authorization => 'Bearer 0123456789abcdef')->status, 200;
hold();
my @wave = map { ask("/spring/$_") } 1 .. 40;
await_zone('refusals', sub { $_->{totals}{requests}{rejected} == 34 });
is diagnosis(), 'expiry_wave critical';
like evidence(), qr/^40 entries were purged/;
release();

=== a purge is counted once, explains no flood of new keys, and is not hidden by an earlier one
--- http_config
limit_cold_zone zone=other:1m slots=1 queue=0;
--- config
location /other/ { limit_cold zone=other; proxy_pass http://$TEST_NGINX_ORIGIN; }
location = /purge { cold_purge token=0123456789abcdef; }
location = /counts { cold_metrics; }
--- scenario
my $purge = sub { get("/purge?$_[0]", method => 'POST', Authorization => 'Bearer 0123456789abcdef') };
get($_) for '/edited', map { "/spring/$_" } 1 .. 60;
$purge->('source=/edited');
get("/ordinary/$_") for 1 .. 200;
$purge->('prefix=/spring/');
is join(' ', get('/counts')->body =~ /^coldgate_purged_entries_total(.*)/mg), ' 61';
hold();
my $first = park('/other/first');
get("/other/$_") for 1 .. 60;
is diagnosis('other'), 'many_unique_keys critical';
release();
sleep 12;
hold();
my @wave = map { ask("/spring/$_") } 1 .. 60;
until_true('refusals', sub { zone('cold')->{totals}{requests}{rejected} == 54 });
is diagnosis('cold'), 'expiry_wave critical';
release();

=== a retry storm of clients that ignore Retry-After
--- config
--- scenario
hold();
my @waiting = map { ask("/$_") } 1 .. 6;
await_active(6);
get("/page$_") for 1 .. 20;
is diagnosis(), 'many_unique_keys critical';
get("/page$_") for (1 .. 20) x 3;
is diagnosis(), 'retry_storm critical';
like evidence(), qr/^60 of 86 cold requests repeated/;
release();

=== a retry storm at the origin
--- zone: slots=32
--- config
cold_retry tries=3 base=1ms cap=5ms;
--- scenario
origin(sub { $_->answer(status => 503) });
is tally(status => map { ask("/$_") } 1 .. 30), '503 x30';
is diagnosis(), 'retry_storm critical origin_failing';
like evidence(), qr/^\d+ of @{[ scalar fetches() ]} origin requests were this server's retries/;

=== a failing origin, and then an open breaker
--- config
cold_breaker failures=8 cooldown=1m;
--- scenario
origin(sub { $_->answer(status => 500) });
get("/$_") for 1 .. 7;
is diagnosis(), 'origin_failing critical';
get("/$_") for 8 .. 10;
is diagnosis(), 'breaker_open critical origin_failing';
like evidence(), qr/upstream 127\.0\.0\.1/;

=== an origin that is slower than followers will wait
--- config
proxy_cache_lock_timeout 100ms;
--- scenario
hold();
my $leader = park('/slow');
is get('/slow')->outcome, '503 REJECTED';
is diagnosis(), 'origin_failing critical';
like evidence(), qr/^1 follower gave up/;
release();

=== a cache that cannot be written
--- config
--- expected_alert: c_cache
--- scenario
remove_tree("$ENV{TEST_NGINX_SERVROOT}/c_cache");
put("$ENV{TEST_NGINX_SERVROOT}/c_cache", 'not a directory');
get('/lost');
is diagnosis(), 'disk_failing critical';
like evidence(), qr/^1 write to the cache failed/;

=== each zone has its own diagnosis, and the worst is the server's
--- http_config
limit_cold_zone zone=other:1m slots=1 queue=0;
--- config
location /other/ { limit_cold zone=other; proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
hold();
my $first = park('/other/first');
get("/other/$_") for 1 .. 10;
is diagnosis('cold') . ', ' . diagnosis('other'), 'calm ok, many_unique_keys critical';
is join(' ', @{ status()->{diagnosis} }{qw(zone kind)}), 'other many_unique_keys';
release();
