package Coldgate::Watch;

# More words for a scenario: what "location = /status" says.

use strict;
use warnings;

use Coldgate::Client;
use Coldgate::Loop;
use Exporter qw(import);
use JSON::PP;

our @EXPORT = qw(status zone diagnosis evidence await_zone);

sub status { decode_json(Coldgate::Client->new('/status', Accept => 'application/json')->body) }
sub zone { (grep { $_->{name} eq ($_[0] // 'cold') } @{ status()->{zones} })[0] }

# As in "hot_key warning", with any further findings' kinds after it.
sub diagnosis {
    my ($first, @others) = @{ zone(@_)->{findings} };
    return join ' ', @$first{qw(kind severity)}, map { $_->{kind} } @others;
}

sub evidence { join ' ', @{ zone(@_)->{findings}[0]{evidence} } }

# Waits until the zone, which is in $_, meets a condition.
sub await_zone {
    my ($what, $condition) = @_;
    until_true($what, sub { pause(0.05); local $_ = zone(); $condition->() });
}

1;
