# An nginx whose cache loader has come and gone, which takes it a minute.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== after the loader and a reload, purges, recovery and stores still find the cache
--- config
proxy_cache c; proxy_cache_lock on; proxy_cache_lock_age 1h; proxy_cache_lock_timeout 1h; limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN; image_transform on; image_store redis://127.0.0.1:$TEST_NGINX_SPARE; }
location = /purge { cold_purge token=secret; }
--- expected_alert: exited on signal 9
--- scenario
get($_) for qw(/kept /purged);
sleep 55;
until_true('the loader', sub { pause(0.1); error_log('http file cache: ') });
reload();

is purge('source=/purged')->{purged}, 1;
is join(' ', map { get($_)->header('X-Cache') } qw(/kept /purged)), 'HIT MISS';

hold();
my $lost = park('/locked');
kill KILL => workers();
until_true('the fetch to end', sub { !held() });
release(body => sample('badge.png'));
is get('/locked')->status, 200;
is shape(get('/img/a.png?w=8')), 'png 8x8';
