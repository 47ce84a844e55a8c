# image_store, with real replicas, a real Valkey and a real S3 server.
use strict;
use warnings;

use Coldgate;
use Coldgate::Cluster ();

Coldgate::Cluster::need(qw(Valkey MinIO));
{ package Coldgate::Rig; Coldgate::Cluster->import }

# Both stores, and the directives for them.
sub both {
    my ($valkey, $s3) = (Coldgate::Cluster::valkey(), Coldgate::Cluster::s3());
    return $valkey, $s3, sprintf 'image_store %s timeout=5s; image_store %2$s timeout=5s; image_lease %2$s timeout=5s;', $s3->url, $valkey->url;
}
run_suite();

__DATA__

=== a new replica serves the catalogue with no transform and no slot, also after a flush
--- config
--- scenario
my ($valkey, $s3, $config) = main::both();
my ($first) = replicas(1, $config);
release(body => sample('badge.png'), 'Cache-Control' => 'max-age=600, immutable');
my @paths = map { "/img/caf%C3%A9/$_.png?w=$_" } 1 .. 20;
my @made = map { $first->get($_) } @paths;
until_true('the writes', sub { $valkey->results == 20 });
is scalar($s3->results), 20;
cmp_ok $valkey->call(TTL => ($valkey->results)[0]), '<=', 601;

my $same = sub { join ' ', map { $_[0]->header($_) } qw(ETag Content-Type Content-Length Vary X-Content-Type-Options X-Source-Digest) };
for my $store (qw(valkey s3)) {
    my ($new) = replicas(1, $config, zone => 'slots=1 queue=0');
    hold();
    my $busy = $new->ask('/img/busy.png?w=9');
    await_held(1);
    my @served = map { $new->ask($_) } @paths;
    is join(' ', uniq map { $_->header('X-Store') } @served), $store;
    ok !grep { $served[$_]->body ne $made[$_]->body || $same->($served[$_]) ne $same->($made[$_]) } 0 .. $#paths;
    like $served[0]->header('Cache-Control'), qr/^immutable, max-age=(5\d\d|600)$/;
    is $new->get($paths[0])->gate . ' ' . $new->metric('transform_seconds_count'), 'WARM 0';
    release(status => 404);
    $busy->done;
    until_true('all in Valkey', sub { $valkey->results == 20 });
    $valkey->call('FLUSHALL');
}

=== a damaged object is a miss, and an expired one is renewed if its source is unchanged
--- config
--- scenario
my ($valkey, $s3, $config) = main::both();
my @replicas = replicas(4, $config);
release(body => sample('badge.png'), 'Cache-Control' => 'max-age=4');
my $made = $replicas[0]->get('/img/a.png?w=30');
until_true('the write', sub { $valkey->results });
my ($key, $name) = ($valkey->results, $s3->results);
$valkey->call(SETRANGE => $key, $valkey->call(STRLEN => $key) - 20, 'x');
my $served = $replicas[1]->get('/img/a.png?w=30');
ok $served->header('X-Store') eq 's3' && $served->body eq $made->body;
is $replicas[1]->metric('store_lookups_total{outcome="damaged"'), 1;

until_true('expiry', sub { pause(0.1); !$valkey->results });
my $renewed = $replicas[2]->get('/img/a.png?w=30');
ok $renewed->body eq $made->body;
is fetches() . ' ' . total('transform_seconds_count', @replicas), '2 1';

until_true('the write', sub { $valkey->results });
$valkey->call('FLUSHALL');
$s3->call("/$name", '-X PUT -d rubbish');
ok $replicas[3]->get('/img/a.png?w=30')->body eq $made->body;
is $replicas[3]->metric('transform_seconds_count'), 1;

=== stopping each store under load fails no request
--- config
--- scenario
my ($valkey, $s3) = (valkey(), s3());
my @replicas = replicas(3, sprintf 'image_store %s; image_store %2$s; image_lease %2$s;', $s3->url, $valkey->url);
release(body => sample('badge.png'));
my ($width, @wrong) = 0;
for my $change (sub { $s3->signal('STOP') }, sub { $s3->stop }, sub { $valkey->stop }, sub { $s3->start }, sub { $valkey->start }) {
    for my $round (1 .. 3) {
        my @widths = map { ++$width } 1 .. 10;
        my @clients = map { my $replica = $_; map { [ $_, $replica->ask("/img/a.png?w=$_&h=9&fmt=png") ] } @widths } @replicas;
        $change->() if $round == 1;
        push @wrong, grep { shape($_->[1]) ne "png $_->[0]x9" } @clients;
    }
}
is scalar(@wrong), 0;
cmp_ok total(qq/store_requests_total{operation="read",outcome="failed",store="$_"/, @replicas), '>', 0 for 's3';
cmp_ok total('store_requests_total{operation="lease",outcome="failed"', @replicas), '>', 0;

=== a purge reaches the stores, the other replicas, and one that was down
--- config
--- scenario
my ($valkey, $s3, $config) = main::both();
my ($purger, $other, $down) = my @replicas = replicas(3, $config);
my $format = sub { shape($_[0]->get("/img/$_[1]?w=30&h=30&fit=fill")) =~ s/ .*//r };
release(body => sample('badge.png'));
for my $replica (@replicas) { $format->($replica, $_) for qw(spring/a spring/b summer/a) }
until_true('the writes', sub { $valkey->results == 3 });
my %old = map { $_ => $valkey->call(GET => $_) } $valkey->results;
$down->stop;

release(body => sample('landscape.jpg'));
is $purger->purge('prefix=/img/spring/')->status, 200;
like join(' ', $s3->results, $valkey->results), qr{^\S+/summer/a/\w+ \S+/summer/a/\w+$};
# As a slow write might.
$valkey->call(SET => $_, $old{$_}) for keys %old;
is $format->($purger, 'spring/a'), 'jpeg';
until_true('the other replica', sub { pause(0.05); $format->($other, 'spring/a') eq 'jpeg' });
is $other->metric('transform_seconds_count'), 0, 'it took the new result';

$valkey->call('FLUSHALL');
$down->start;
is join(' ', map { $format->($down, $_) } qw(spring/a spring/b summer/a)), 'jpeg jpeg png';
$down->stop;
$down->start;
is $down->get('/img/spring/a?w=30&h=30&fit=fill')->gate, 'WARM', 'it is not carried out twice';

=== a purge that no store takes is passed on later, and a soft one stays soft
--- config
--- scenario
my $s3 = s3();
my ($purger, $other) = replicas(2, 'image_store ' . $s3->url . ';');
my $path = '/img/a?w=30&h=30&fit=fill';
release(body => sample('badge.png'));
$other->get($path);
until_true('the write', sub { $s3->results });
$s3->stop;
my $answer = $purger->purge('source=/img/a&soft=1');
like $answer->status . ' ' . $answer->body, qr/^500 .*not reached the other replicas yet/;
$s3->start;
hold();
until_true('a refresh', sub { pause(0.05); shape($other->get($path)) eq 'png 30x30' or die 'no stale copy'; held() });
release(body => sample('landscape.jpg'));
until_true('the new picture', sub { shape($other->get($path)) eq 'jpeg 30x30' });
until_true('the sweep and the write', sub { $s3->results });
is shape($purger->get($path)), 'jpeg 30x30';

=== TLS is verified, credentials come from variables or files, and nothing shows them
--- config
--- scenario
my ($valkey, $s3) = (valkey(tls => 1, words => [qw(--requirepass pass-0000)]), s3(tls => 1));
my $password = put('password', "\xef\xbb\xbfpass-0000\r\n");
my %keys = (AWS_ACCESS_KEY_ID => $Coldgate::Cluster::KEY, AWS_SECRET_ACCESS_KEY => $Coldgate::Cluster::SECRET);
my $redis = 'image_store ' . $valkey->url . ' timeout=5s';
my $bucket = 'image_store ' . $s3->bare_url . ' timeout=5s';
my ($trust_redis, $trust_s3) = map { 'ca=' . $_->ca } $valkey, $s3;
release(body => sample('badge.png'));
my $store = sub { $_[0]->get('/img/a.png?w=30')->header('X-Store') };

my ($writer) = replicas(1, "$redis $trust_redis credentials=$password; $bucket $trust_s3;", environment => \%keys);
$store->($writer);
until_true('both writes', sub { $writer->metric('store_requests_total{operation="write",outcome="ok"') == 2 });
is $store->(replicas(1, "$redis $trust_redis;" =~ s{//}{//:pass-0000\@}r)), 'valkey';
is $store->(replicas(1, "$bucket $trust_s3;", environment => \%keys)), 's3';

my @refused = (
    replicas(1, "$redis $trust_s3 credentials=$password; $bucket $trust_redis;", environment => \%keys),
    replicas(1, "$redis $trust_redis;" =~ s{//}{//:wrong-0000\@}r . " $bucket $trust_s3;", environment => { %keys, AWS_SECRET_ACCESS_KEY => 'wrong-0000' }),
);
for my $replica (@refused) {
    is $store->($replica), '';
    like $replica->problems, qr/valkey_read_failing.* s3_read_failing/;
}
like $refused[0]->log, qr/rediss:.*certificate.*https:.*certificate/s;
like $refused[1]->log, qr/it answered 403 SignatureDoesNotMatch/;
for my $replica ($writer, @refused) {
    unlike join('', $replica->log, map { $replica->get($_)->body } qw(/metrics /health /status?format=json)), qr/[-+D]0000|X-Amz/;
}

=== a frozen S3 holds up neither a hit in Valkey nor the lease
--- config
--- scenario
my ($valkey, $s3) = (valkey(), s3());
my $config = sprintf 'image_store %s timeout=3s; image_store %2$s timeout=3s; image_lease %2$s timeout=3s;', $s3->url, $valkey->url;
my ($maker, $reader) = replicas(2, $config, zone => 'slots=64');
release(body => sample('badge.png'));
$maker->get('/img/a.png?w=30');
until_true('the write', sub { $valkey->results });
$s3->signal('STOP');
my @cold = map { $reader->ask("/img/b.png?w=$_") } 1 .. 80;
until_true('lookups', sub { $reader->metric('store_lookups_total{outcome="miss",store="valkey"') == 80 });
is $reader->get('/img/a.png?w=30')->header('X-Store') . ' ' . grep({ $_->has_ended } @cold), 'valkey 0';
is tally(status => @cold), '200 x80';
is $reader->metric('leases_total{outcome="taken"'), 80;
until_true('the writes', sub { $valkey->results == 81 });
