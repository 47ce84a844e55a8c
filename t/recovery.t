# Killed workers and reloads.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== a killed worker's slots, places, locks and UPDATING flags come back
--- zone: slots=2 queue=2 wait=1m
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    proxy_cache_lock on; proxy_cache_lock_age 1h; proxy_cache_lock_timeout 1h;
    proxy_cache_use_stale updating; proxy_cache_background_update on;
}
--- expected_alert: exited on signal 9
--- scenario
for my $round ('current', 'previous') {
    expired("/$round/old");
    hold();
    get("/$round/old");
    await_held(1);
    my @lost = map { park("/$round/$_") } qw(filling queued);
    my @doomed = workers();
    # The workers of an earlier generation are not replaced, so nobody starts afresh and notices.
    reload() if $round eq 'previous';
    kill KILL => @doomed;
    until_true('the fetches to end', sub { !held() });
    release();
    is get("/$round/$_")->status, 200, "$round $_" for qw(filling queued);
    until_true('a refresh', sub { get("/$round/old")->body =~ /v3/ });

    hold();
    my @clients = map { ask("/$round/new$_") } 1 .. 5;
    until_true('a refusal', sub { grep { $_->has_ended } @clients });
    await_held(2);
    release();
    is tally(outcome => @clients), '200 DELAYED x2, 200 PASSED x2, 503 REJECTED x1';
    forget_active();
}

=== a follower in another worker takes over from a leader that was killed
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; proxy_set_header X-Worker $pid;
    proxy_cache_lock on; proxy_cache_lock_age 1h; proxy_cache_lock_timeout 1h;
}
--- expected_alert: exited on signal 9
--- scenario
hold();
my @clients = crowd(40, '/key');
await_active(40);
my $fetch = await_held(1);
origin(sub { $_->answer });
kill KILL => $fetch->header('X-Worker');
like tally(status => @clients), qr/^200 x\d+, cut x\d+$/;
is scalar(fetches()), 2;

=== a reload keeps the count, wakes across generations, and takes new limits
--- zone: slots=2 queue=4 wait=1m
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold; }
--- scenario
hold();
my @old = map { park("/$_") } qw(a b c);
reload();
my @new = (park('/a'), park('/d'));
is scalar(held()), 2;
release();
is join(', ', map { $_->outcome } @old, @new), '200 PASSED, 200 PASSED, 200 DELAYED, 200 COALESCED, 200 DELAYED';
until_true('the old workers to exit', sub { workers() == 3 });

reload(sub { s/slots=2 queue=4/slots=3 queue=1/ });
is capacity(''), '3+1';
reload(sub { s/cold:1m/cold:2m/ });
is capacity(''), '3+1';

=== worker_shutdown_timeout ends waiters and refreshes, and nothing stays taken
--- main_config
worker_shutdown_timeout 300ms;
--- zone: slots=2 queue=2 wait=1m
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; cold_grace 1m; limit_cold zone=cold;
}
--- scenario
expired('/old');
hold();
get('/old');
await_held(1);
my @clients = map { park($_) } qw(/a /a /b);
reload();
is tally(status => @clients), 'cut x3';
until_true('the old workers to exit', sub { workers() == 3 && !held() });
is capacity(''), '2+2';
