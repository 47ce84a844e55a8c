# Tenants and priorities.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== a tenant alone has every slot and place, and gives up a share to another
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold tenant=$http_tenant; }
--- scenario
hold();
my @flood = map { park("/a$_", Tenant => 'a') } 1 .. 6;
is scalar(held()), 2;
my $modest = park('/b', Tenant => 'b');
is $flood[5]->outcome, '503 REJECTED', 'the newest of the flood gives way';
is get('/a7', Tenant => 'a')->status, 503;
(held())[0]->answer;
is await_held(2)->path, '/b', 'the next slot goes to the tenant that has none';
release();
is tally(status => $modest, @flood[0 .. 4]), '200 x6';

=== low priority takes idle slots, and yields places and turns to live requests
--- zone: slots=1 queue=3
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_lock on; limit_cold zone=cold priority=$http_priority;
}
--- scenario
hold();
my @low = map { park("/low$_", Priority => 'low') } 1 .. 4;
my $follower = park('/low3');
my $live = park('/live');
is $low[3]->status, 503;
release();
is tally(status => $live, $follower, @low[0 .. 2]), '200 x5';
is join(' ', map { $_->path } fetches()), '/low1 /low3 /live /low2', 'a live follower raises its fill';
