package Coldgate::Loop;

# One event loop for the clients and the mock origin, so that a scenario decides the order of everything.

use strict;
use warnings;

use Carp ();
use Exporter qw(import);
use IO::Select;
use Time::HiRes qw(time);

our @EXPORT = qw(watch unwatch send_bytes hang_up until_true pause);

my $GIVE_UP_AFTER = $ENV{COLDGATE_SANITIZED} ? 120 : 30;
my %watched;    # by descriptor: socket, on_read, unsent bytes, whether to close once they are sent
$SIG{PIPE} = 'IGNORE';

sub watch {
    my ($socket, $on_read) = @_;
    $socket->blocking(0);
    $watched{fileno $socket} = { socket => $socket, on_read => $on_read, unsent => '' };
}

sub unwatch {
    my ($socket) = @_;
    return unless defined fileno $socket;
    delete $watched{fileno $socket};
    close $socket;
}

sub send_bytes {
    my ($socket, $bytes) = @_;
    my $entry = $watched{fileno($socket) // -1} or return;
    $entry->{unsent} .= $bytes;
    flush($entry);
}

sub hang_up {
    my $entry = $watched{fileno($_[0]) // -1} or return;
    $entry->{closing} = 1;
    flush($entry);
}

sub flush {
    my ($entry) = @_;
    my $sent = length $entry->{unsent} ? syswrite $entry->{socket}, $entry->{unsent} : 0;
    substr $entry->{unsent}, 0, $sent // ($!{EAGAIN} ? 0 : length $entry->{unsent}), '';
    unwatch($entry->{socket}) if $entry->{closing} && !length $entry->{unsent};
}

sub turn {
    my @entries = values %watched;
    my ($readable, $writable) = IO::Select->select(IO::Select->new(map { $_->{socket} } @entries),
        IO::Select->new(map { $_->{socket} } grep { length $_->{unsent} } @entries), undef, 0.005);
    defined fileno $_ and flush($watched{fileno $_}) for @{ $writable // [] };
    defined fileno $_ and $watched{fileno $_}{on_read}->() for @{ $readable // [] };
}

sub until_true {
    my ($what, $condition) = @_;
    my $deadline = time + $GIVE_UP_AFTER;
    until ($condition->()) {
        die "gave up waiting for $what", (Carp::longmess() =~ /( at \(eval \d+\) line \d+)/), "\n" if time > $deadline;
        turn();
    }
}

sub pause {
    my $end = time + $_[0];
    turn() while time < $end;
}

sub close_all { unwatch($_->{socket}) for values %watched }

1;
