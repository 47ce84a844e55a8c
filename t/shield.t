# nginx-conf/shield.conf, with the test's nginx as the shield and three more as its edges.
use strict;
use warnings;

use Coldgate;

my $scratch = $Coldgate::Setup::SCRATCH;
my $text = join '', Coldgate::Rig::lines('nginx-conf/shield.conf');
my ($edge, $shield) = split /^# --- Shield$/m, $text =~ s{/var/cache/nginx/(\w+)}{$1_cache}gr;
$shield =~ s{127.0.0.1:9000}{$ENV{TEST_NGINX_ORIGIN}};
$shield =~ s{listen 8081}{listen 127.0.0.1:$ENV{TEST_NGINX_SPARE}};
$shield =~ s{zone=shield_cold:1m\K}{ slots=1 queue=0};
$shield =~ s{location /img/ \{\K}{ access_log logs/cold.log cold;};
Coldgate::Rig::put("$scratch/shield.conf", $shield);

our @EDGES = map { Coldgate::Setup::free_port() } 1 .. 3;
my @processes = map {
    Coldgate::Setup::start("edge-$_", $edge =~ s{127.0.0.1:8081}{127.0.0.1:$ENV{TEST_NGINX_SPARE}}r =~ s{listen 8080}{listen 127.0.0.1:$_}r, $_);
} @EDGES;
END { local $?; kill TERM => @processes; waitpid $_, 0 for @processes }
run_suite();

__DATA__

=== a cold key that is asked of three edges at once is fetched once, and a refusal is passed on and not kept
--- http_config
include $TEST_NGINX_SCRATCH/shield.conf;
--- config
--- scenario
my @webp = (Accept => 'image/webp');
hold();
my @clients = map { crowd(10, '/img/a.jpg?w=60', port => $_, @webp), crowd(10, '/img/a.jpg?dpr=2&w=30', port => $_, @webp) } @main::EDGES;
await_active(3);

my @refused = map { crowd(5, '/img/b.jpg?w=60', port => $_) } @main::EDGES;
is tally(status => @refused), '503 x15';
is scalar(grep { $_->header('Retry-After') =~ /^[1-3]$/ && $_->header('Cache-Control') eq 'no-store' } @refused), 15;
cmp_ok scalar(access_log('b.jpg')), '<=', 15, 'none is tried again';

release(body => sample('landscape.jpg'));
is scalar(grep { shape($_) eq 'webp 60x40' && $_->header('Vary') eq 'Accept' } @clients), 60;
await_active(0);
is fetches() . ' ' . access_log('a.jpg'), '1 3';
is shape(get('/img/b.jpg?w=60', port => $_)), 'jpeg 60x40' for @main::EDGES;
is shape(get('/img/a.jpg?w=60', port => $main::EDGES[0])), 'jpeg 60x40', 'another client gets its own format';
