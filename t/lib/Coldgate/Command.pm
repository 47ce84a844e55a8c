package Coldgate::Command;

# One run of the coldgate command, while the mock origin goes on answering. The accessors wait for its end.

use strict;
use warnings;

use Coldgate::Loop;
use Coldgate::Setup;
use JSON::PP qw(decode_json);
use POSIX qw(WNOHANG);

my $GIVE_UP_AFTER = 180;
my $runs = 0;

sub site { "http://127.0.0.1:$ENV{TEST_NGINX_SERVER_PORT}" }

# A hash before the arguments holds its environment, and as "stdin" its input.
sub new {
    my ($class, @arguments) = @_;
    my %environment = ref $arguments[0] ? %{ shift @arguments } : ();
    my $files = "$Coldgate::Setup::SCRATCH/run-" . ++$runs;
    Coldgate::Rig::put("$files.in", delete $environment{stdin} // '');
    my $pid = fork // die $!;
    return bless { pid => $pid, files => $files }, $class if $pid;

    delete @ENV{qw(COLDGATE_SECRET COLDGATE_TOKEN)};
    %ENV = (%ENV, XDG_STATE_HOME => "$ENV{TEST_NGINX_FILES}/state", %environment);
    chdir $ENV{TEST_NGINX_FILES};
    # Test::Nginx may have tied the handles, so the descriptors are replaced.
    POSIX::dup2(POSIX::open("$files.in"), 0);
    POSIX::dup2(POSIX::creat("$files.out", 0600), 1);
    POSIX::dup2(POSIX::creat("$files.err", 0600), 2);
    exec $Coldgate::Setup::COMMAND, @arguments or POSIX::_exit(127);
}

sub has_ended {
    my ($self) = @_;
    $self->{ending} //= waitpid($self->{pid}, WNOHANG) ? $? : undef;
    return defined $self->{ending};
}

sub done {
    my ($self) = @_;
    my $deadline = time + $GIVE_UP_AFTER;
    pause(0.005) until $self->has_ended || time > $deadline;
    return $self if $self->has_ended;
    $self->signal('KILL');
    die "the command did not end\n";
}

sub signal { kill $_[1] => $_[0]{pid} }
sub status { my $ending = $_[0]->done->{ending}; $ending & 127 ? "signal $ending" : $ending >> 8 }
sub out { join '', Coldgate::Rig::lines($_[0]->done->{files} . '.out') }
sub err { join '', Coldgate::Rig::lines($_[0]->done->{files} . '.err') }
sub json { decode_json($_[0]->out) }

# The exit status and some fields of the JSON, as in "0 warmed=4 failed=0".
sub summary {
    my ($self, @fields) = @_;
    my $json = $self->json;
    return join ' ', $self->status, map { "$_=" . ($json->{$_} // 'null') } @fields;
}

package Coldgate::Rig;

# Words for a scenario.
sub coldgate { Coldgate::Command->new(@_) }
sub site { Coldgate::Command::site() }
sub tiny_picture { png($_[0] // 64, 48, sub { $_[0] * 4 % 256, $_[1] * 5, $_[0] ^ $_[1], 255 }) }

1;
