# image_lease, with three real replicas and a real Valkey.
use strict;
use warnings;

use Coldgate;
use Coldgate::Cluster ();

Coldgate::Cluster::need('Valkey');
{ package Coldgate::Rig; Coldgate::Cluster->import }
run_suite();

__DATA__

=== 300 requests for one variant cause one fetch and one transform, and 200 variants 200 transforms
--- config
--- scenario
my $url = valkey()->url;
my @replicas = replicas(3, "image_store $url timeout=5s; image_lease $url timeout=5s;");
hold();
my @clients = map { $replicas[ $_ % 3 ]->ask('/img/a.jpg?w=640') } 1 .. 300;
until_true('two replicas waiting', sub { total('leases_total{outcome="waited"', @replicas) == 2 });
release(body => sample('landscape.jpg'));
is tally(status => @clients), '200 x300';
is scalar(uniq map { $_->header('ETag') . length $_->body } @clients), 1;
is fetches() . ' ' . total('transform_seconds_count', @replicas), '1 1';

release(body => sample('badge.png'));
for my $round (0 .. 3) {
    my @widths = map { 50 * $round + $_ } 1 .. 50;
    my @asked = map { my $width = $_; map { $_->ask("/img/b.png?w=$width&h=9&fmt=png") } @replicas } @widths;
    is join(' ', map { shape($_) } @asked), join(' ', map { ("png ${_}x9") x 3 } @widths);
}
is total('transform_seconds_count', @replicas), 201;

=== a waiter holds no slot, and a lease alone passes its result on
--- config
--- scenario
my $valkey = valkey();
my ($owner, $waiter) = replicas(2, 'image_lease ' . $valkey->url . ' ttl=1s;', zone => 'slots=1 queue=0');
origin(sub { $_->answer(body => sample('badge.png')) if $_->path ne '/slow.png' });
my $first = $owner->ask('/img/slow.png?w=30');
await_held(1);
my $second = $waiter->ask('/img/slow.png?w=30');
until_true('a wait', sub { $waiter->metric('leases_total{outcome="waited"') });
is $waiter->get('/img/other.png?w=30')->outcome, '200 PASSED';

pause(2.5);
is fetches('/slow.png') . ' ' . $valkey->holders, '1 1', 'it has been renewed';
release(body => sample('badge.png'));
is $second->outcome . ' ' . $second->header('X-Store'), '200 COALESCED valkey';
ok $second->body eq $first->body;
cmp_ok $valkey->call(TTL => $_), '<=', 60 for $valkey->results;

=== a lease outlasts its owner's reload, and the result is stored before the old worker exits
--- config
--- scenario
my $valkey = valkey();
my ($owner, $waiter) = replicas(2, sprintf 'image_store %s timeout=5s; image_lease %1$s timeout=5s;', $valkey->url);
hold();
my $first = $owner->ask('/img/a.png?w=30');
await_held(1);
my ($lease) = $valkey->holders;
my $holder = $valkey->call(GET => $lease);
kill HUP => $owner->{pid};
until_true('the reload', sub { 2 == (() = $owner->log =~ /gracefully shutting down/g) });
my @later = map { $_->ask('/img/a.png?w=30') } $owner, $waiter;
until_true('a wait', sub { $waiter->metric('leases_total{outcome="waited"') });
$valkey->call(EXPIRE => $lease, 600);
until_true('a renewal', sub { pause(0.05); $valkey->call(TTL => $lease) <= 3 });
is $valkey->call(GET => $lease), $holder;
release(body => sample('badge.png'));
is join(' ', map { shape($_) } $first, @later), join ' ', ('png 30x30') x 3;
until_true('the exits', sub { 2 == (() = $owner->log =~ /worker process \d+ exited with code 0/g) });
is join(' ', scalar(fetches()), total('transform_seconds_count', $owner, $waiter), scalar($valkey->holders)), '1 1 0';

=== a replica that cannot record purges passes on its own, carries out the others', and records them later
--- config
--- scenario
my $valkey = valkey();
my ($full, $other) = my @replicas = replicas(2, 'image_store ' . $valkey->url . ' timeout=5s;');
my $log = put("$full->{directory}/cache/temp/coldgate-purges", 'in the way');
my $format = sub { pause(0.02); shape($_[0]->get("/img/$_[1]?w=30&h=30&fit=fill")) =~ s/ .*//r };
release(body => sample('badge.png'));
for my $replica (@replicas) { $format->($replica, $_) for qw(a b c) }
until_true('the writes', sub { $valkey->results == 3 && total('store_requests_total{operation="write",outcome="ok"', @replicas) == total('transform_seconds_count', @replicas) });
release(body => sample('landscape.jpg'));
is $full->purge('source=/img/a')->status . $other->purge('source=/img/b')->status, 200200;
until_true('both purges', sub { $format->($other, 'a') eq 'jpeg' && $format->($full, 'b') eq 'jpeg' });
is $format->($full, 'c'), 'png';
like $full->log, qr/cannot record a purge/;
unlink $log;
until_true('the record', sub { pause(0.05); 2 == grep { !/\./ } map { s{.*/}{}r } glob "$log/*" });

=== the others take over from an owner that is killed in mid-transform
--- config
--- scenario
my $valkey = valkey();
my $config = 'image_store ' . $valkey->url . '; image_lease ' . $valkey->url . ' ttl=1s;';
my ($owner, @others) = replicas(3, $config);
my $path = '/img/a.jpg?w=2000&fmt=avif';
hold();
my $lost = $owner->ask($path);
await_held(1);
my @clients = map { my $replica = $_; map { $replica->ask($path) } 1 .. 5 } @others;
until_true('waits', sub { total('leases_total{outcome="waited"', @others) == 2 });
release(body => sample('landscape.jpg'));
until_true('a transform', sub { $owner->metric('memory_reserved_bytes') });
$owner->stop;
cmp_ok $valkey->call(PTTL => $_), '<=', 1000, 'all that is left to wait' for $valkey->holders;
is $lost->status, 'cut';
is join(' ', uniq map { shape($_) } @clients), 'avif 2000x1333';
is total('transform_seconds_count', @others) . ' ' . total('leases_total{outcome="taken_over"', @others), '1 1';

=== only its owner releases a lease, and the wait for it ends in a stale copy or a refusal
--- config
--- scenario
my $valkey = valkey();
my ($replica) = replicas(1, 'image_lease ' . $valkey->url . '; image_timeout 1s; proxy_cache_use_stale error;');
hold();
my $first = $replica->ask('/img/a.png?w=30');
await_held(1);
my ($lease) = $valkey->holders;
$valkey->call(SET => $lease, 'held another', EX => 60);
release(body => sample('badge.png'), 'Cache-Control' => 'max-age=1');
is $first->status, 200;
pause(2.1);
is $valkey->call(GET => $lease), 'held another';
is $replica->get('/img/a.png?w=30')->outcome, '200 STALE';

$replica->purge('source=/img/a.png');
my $refused = $replica->get('/img/a.png?w=30');
is $refused->outcome, '503 REJECTED';
like $refused->header('Retry-After'), qr/^\d$/;
is scalar(fetches()), 1;

=== a refresh is made once for all replicas
--- config
--- scenario
my $url = valkey()->url;
my @replicas = replicas(3, "image_store $url; image_lease $url; cold_grace 1m;");
release(body => sample('badge.png'), 'Cache-Control' => 'max-age=2');
$_->get('/img/a?w=30&h=30&fit=fill') for @replicas;
pause(3.1);
my $waits = total('leases_total{outcome="waited"', @replicas);
hold();
is shape($_->get('/img/a?w=30&h=30&fit=fill')), 'png 30x30' for @replicas;
until_true('waits', sub { total('leases_total{outcome="waited"', @replicas) == $waits + 2 });
release(body => sample('landscape.jpg'));
for my $replica (@replicas) {
    until_true('the new picture', sub { shape($replica->get('/img/a?w=30&h=30&fit=fill')) eq 'jpeg 30x30' });
}
is fetches() . ' ' . total('transform_seconds_count', @replicas), '2 2';

=== what is private or missing is not stored, and nobody waits in line for it
--- config
--- scenario
my $valkey = valkey();
my $config = 'image_store ' . $valkey->url . '; image_lease ' . $valkey->url . ';';
my @replicas = replicas(3, $config);
hold();
my @clients = map { $_->ask('/img/a.png?w=30') } @replicas;
until_true('waits', sub { total('leases_total{outcome="waited"', @replicas) == 2 && held() });
(held())[0]->answer(body => sample('badge.png'), 'Cache-Control' => 'private');
await_held(2);
release(body => sample('badge.png'), 'Cache-Control' => 'private');
is join(' ', map { $_->status . ' ' . $_->header('Cache-Control') } @clients), join ' ', ('200 private') x 3;

release(status => 404);
is $replicas[0]->get('/img/b.png?w=30')->status, 404;

release(body => sample('badge.png'));
my ($guarded) = replicas(1, "$config auth_basic shop; auth_basic_user_file " . put('users', 'me:{PLAIN}pw') . ';');
is $guarded->get('/img/c.png?w=30', Authorization => 'Basic bWU6cHc=')->status, 200;
my ($unstored) = replicas(1, "$config proxy_no_cache 1;");
is $unstored->get('/img/d.png?w=30')->status, 200;
until_true('no lease', sub { !$valkey->holders });
is scalar($valkey->results), 0;

=== a Valkey that is full, frozen, down or restarted fails no request
--- config
--- scenario
my $valkey = valkey();
my ($replica) = replicas(1, 'image_store ' . $valkey->url . '; image_lease ' . $valkey->url . ';');
release(body => sample('badge.png'));
my $width = 0;
my $cold = sub { tally(status => map { $replica->ask('/img/a.png?w=' . ++$width) } 1 .. 10) };
my $recovers = sub {
    until_true('recovery', sub { my $before = $valkey->results; $cold->(); pause(0.3); $valkey->results > $before && !$replica->problems });
};

$valkey->call(qw(CONFIG SET maxmemory 1));
is $cold->(), '200 x10';
until_true('the report', sub { $replica->problems =~ /valkey_write_failing/ });
$valkey->call(qw(CONFIG SET maxmemory 0));
$recovers->();

$valkey->signal('STOP');
is $cold->(), '200 x10' for 1 .. 4;
cmp_ok $replica->metric('store_requests_total{operation="read",outcome="skipped"'), '>=', 10, 'it is left alone';
is $replica->get('/health?ready')->status, 200;
$valkey->stop;
is $cold->(), '200 x10';
like $replica->problems, qr/valkey_lease_failing/;
$valkey->start;
$recovers->();
like $replica->log, qr/image store redis:\S+ failed at a write: .*maxmemory.* takes a write again/s;

=== a result and a purge that version 1 of the format wrote are still read
--- config
--- scenario
my $valkey = valkey();
my ($result, $purge) = map { join '', lines("t/stored/$_-1") } qw(result purge);
$valkey->call(SET => 'coldgate:results/origin/spring/shoe.png/ebcfae4fc9986850396d08342c4634d3fab97966', $result);
my ($replica) = replicas(1, 'image_store ' . $valkey->url . ';');
release(status => 404);
my $served = $replica->get('/img/spring/shoe.png?w=4&fmt=png');
is shape($served) . ' ' . $served->header('X-Store'), 'png 4x4 valkey';
ok $served->body eq (split /\n/, $result, 3)[2];
like $served->header('Cache-Control'), qr/^public, max-age=\d{9,}$/;

release(body => sample('badge.png'));
$replica->get('/img/summer/hat.png?w=4');
release(status => 404);
$valkey->call(HSET => 'coldgate:purges', '01a2d747867791e6f87a5b2c0c9f8c1f', $purge);
$valkey->call(SET => 'coldgate:purges-version', 1);
until_true('the purge', sub { pause(0.05); $replica->get('/img/spring/shoe.png?w=4&fmt=png')->status == 404 });
is $replica->get('/img/summer/hat.png?w=4')->gate, 'WARM';

=== followers share their leader's refusal, and a request that has queued in vain looks once more
--- config
--- scenario
my $config = 'image_store ' . valkey()->url . ' timeout=5s;';
my ($full, $other) = replicas(2, $config, zone => 'slots=1 queue=1 wait=2s');
origin(sub { $_->answer(body => sample('badge.png')) if $_->path ne '/slow.png' });
my $slow = $full->ask('/img/slow.png?w=30');
await_held(1);
my @queued = map { $full->ask('/img/a.png?w=30') } 1 .. 5;
until_true('the queue', sub { $full->metric('queue_depth') });
is $other->get('/img/a.png?w=30')->status, 200;
is tally(status => @queued) . ' ' . $full->metric('transform_seconds_count'), '200 x5 0';

my $looks = $full->metric('store_lookups_total');
is tally(outcome => map { $full->ask('/img/b.png?w=30') } 1 .. 20), '503 REJECTED x20';
is $full->metric('store_lookups_total') - $looks, 2;
release(status => 404);
