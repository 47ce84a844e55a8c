# A cache that cannot be written. nginx runs in a mount namespace of its own, with a small tmpfs for its cache.
use strict;
use warnings;

use Coldgate;
use Test::More;

our $DISK = "$Coldgate::Setup::SCRATCH/disk";
mkdir $DISK;
my $unshare = $> == 0 ? 'unshare -m' : 'unshare -rm';
plan skip_all => 'cannot mount a tmpfs' if system "$unshare mount -t tmpfs none $DISK 2>/dev/null";
$Test::Nginx::Util::NginxBinary = Coldgate::Rig::put("$Coldgate::Setup::SCRATCH/nginx", <<"END");
#!/bin/sh
exec $unshare sh -c 'mount -t tmpfs -o size=2m none $DISK && exec $ENV{TEST_NGINX_BINARY} "\$@"' nginx "\$@"
END
chmod 0755, $Test::Nginx::Util::NginxBinary;

# Fills the disk but for so many bytes, or with none given frees it.
sub ballast {
    my $path = '/proc/' . Coldgate::Rig::master() . "/root$DISK/ballast";
    return unlink $path unless @_;
    system "cat /dev/zero >$path 2>/dev/null";
    truncate $path, (-s $path) - $_[0];
}
run_suite();

__DATA__

=== after one failure answers are whole and unstored, until there is room again
--- http_config
proxy_cache_path $TEST_NGINX_SCRATCH/disk/cache levels=1 keys_zone=small:1m use_temp_path=off;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache small; proxy_cache_lock on; limit_cold zone=cold; }
location = /metrics { cold_metrics; }
location = /health { cold_health; }
--- expected_alert: No space left|has written only
--- scenario
my $body = join '', map { pack 'N', $_ } 1 .. 75_000;
my $cache = sub { my $got = get(@_); ($got->body // '') eq $body ? $got->header('X-Cache') : 'cut' };
release(body => $body);
get('/kept');
origin(sub { $_->answer(body => "zz\r\n", 'Content-Length' => undef, 'Transfer-Encoding' => 'chunked') });
get('/broken');
origin(sub { $_->answer(body => $body, upto => 9); $_->break_off });
get('/broken-off');
is metric('cache_write_failures_total'), 0, "an origin's fault is not the disk's";

main::ballast(40_000);
hold();
my ($first, @followers) = (park('/a'), map { park('/a') } 1 .. 3);
release(body => $body);
is $first->status, 'cut';
is scalar(grep { $_->body eq $body } @followers), 3;
is join(' ', map { $cache->($_) } qw(/a /a /b /kept)), 'MISS MISS MISS HIT';
is metric('cache_write_failures_total'), 1;
is get('/health')->status . get('/health?ready')->status, 200503;
is scalar(error_log('a cache write has failed')), 1;
reload();
is $cache->('/c'), 'MISS';

main::ballast();
until_true('readiness', sub { get('/health?ready')->status == 200 });
is join(' ', map { $cache->('/d') } 1, 2), 'MISS HIT';

my $short = $body;
$body x= 10;
release(body => $body);
is join(' ', map { $cache->('/long') } 1, 2), 'MISS MISS', 'what is longer than the disk is passed on';
release(body => $body = $short);
is join(' ', map { $cache->('/e') } 1, 2), 'MISS HIT';
is metric('cache_write_failures_total'), 1;

=== a source that cannot be written is fetched into memory
--- http_config
proxy_cache_path $TEST_NGINX_SCRATCH/disk/cache keys_zone=small:1m use_temp_path=off;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache small; limit_cold zone=cold; image_transform on; }
location = /metrics { cold_metrics; }
--- expected_alert: No space left|has written only
--- scenario
release(body => sample('landscape.jpg'));
main::ballast(0);
is shape(get("/a.jpg?w=$_")), "jpeg ${_}x" . $_ * 2 / 3 for 30, 30, 900;
is get('/a.jpg?w=30', method => 'HEAD')->status, 200;
is metric('cache_write_failures_total') . ' ' . metric('origin_failures_total'), '1 0';
main::ballast();
is join(' ', map { get('/a.jpg?w=30')->header('X-Cache') } 1, 2), 'MISS HIT';

=== a file that cannot be moved into the cache
--- http_config
proxy_cache_path $TEST_NGINX_SCRATCH/disk/cache keys_zone=small:1m;
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache small; limit_cold zone=cold; }
location = /metrics { cold_metrics; }
--- expected_alert: No space left|has written only
--- scenario
main::ballast(0);
is join(' ', map { get('/a')->body } 1, 2), '/a v1 /a v2';
is metric('cache_write_failures_total'), 1;

=== a limit on file sizes kills no worker, and smaller answers are still stored
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
location = /metrics { cold_metrics; }
--- expected_alert: File too large|has written only
--- scenario
system 'prlimit', "--pid=$_", '--fsize=100000' for workers();
release(body => 'x' x 300_000);
is join(' ', map { get('/long')->status } 1 .. 3), 'cut 200 200';
release();
is join(' ', map { get('/short')->header('X-Cache') } 1, 2), 'MISS HIT';
is metric('cache_write_failures_total'), 1;
