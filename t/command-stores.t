# coldgate purge, at a server with shared stores.
use strict;
use warnings;

use Coldgate;
use Coldgate::Command;
use Coldgate::Cluster ();

Coldgate::Cluster::need(qw(Valkey MinIO));
{ package Coldgate::Rig; Coldgate::Cluster->import }
run_suite();

__DATA__

=== it tells of stores that are down, and purges all of a long list even so
--- config
--- scenario
my ($valkey, $s3) = (valkey(), s3());
my ($replica) = replicas(1, join '', map { 'image_store ' . $_->url . ';' } $valkey, $s3);
my @purge = ('purge', 'http://127.0.0.1:' . $replica->port . '/purge', qw(- --token t));
my $list = join '', map { "/img/$_\n" } 1 .. 150;
release(body => tiny_picture());
$replica->get("/img/$_?w=8") for 1, 150;
$s3->stop;
my $run = coldgate({ stdin => $list }, @purge);
like $run->status . ' ' . $run->out, qr/^0 .*removed 4 of .*passed on to \S+ when it answers/;

$replica->get("/img/$_?w=8") for 1, 150;
$valkey->stop;
$run = coldgate({ stdin => $list }, @purge);
like $run->status . ' ' . $run->out, qr/^4 .*removed 4 of/;
like $run->err, qr/not reached the other replicas/;
