package Coldgate::Prometheus;

# A real Prometheus that scrapes the suite's nginx each second, and evaluates the shipped alert rules.

use strict;
use warnings;

use Coldgate::Client;
use Coldgate::Loop;
use Coldgate::Setup;
use Cwd qw(abs_path);
use File::Temp qw(tempdir);
use JSON::PP;
use POSIX ();
use URI::Escape qw(uri_escape);

my $UNPACKED = abs_path($ENV{CARGO_TARGET_DIR} // 'target') . '/prometheus';
system('sh', '-c', 'scripts/fetch-prometheus.sh "$0" >&2', $UNPACKED) == 0 or die 'no Prometheus';
$ENV{PATH} .= ":$UNPACKED/usr/bin";

sub new {
    my ($class) = @_;
    my ($home, $port) = (tempdir(DIR => $ENV{TEST_NGINX_SCRATCH}), Coldgate::Setup::free_port());
    open my $file, '>', "$home/prometheus.yml" or die $!;
    print $file encode_json({
        rule_files => [ abs_path('monitoring/alerts.yml') ],
        scrape_configs => [ { job_name => 'coldgate', scrape_interval => '1s',
            static_configs => [ { targets => ["127.0.0.1:$ENV{TEST_NGINX_SERVER_PORT}"] } ] } ],
    });
    close $file;
    my $pid = fork // die $!;
    unless ($pid) {
        open $_, '>>', "$home/log" for \*STDOUT, \*STDERR;
        exec 'prometheus', "--config.file=$home/prometheus.yml", "--storage.tsdb.path=$home/data",
            "--web.listen-address=127.0.0.1:$port" or POSIX::_exit(1);
    }
    my $self = bless { pid => $pid, port => $port }, $class;
    until_true('a first scrape', sub { pause(0.2); eval { $self->query('coldgate_slots') } });
    return $self;
}

# The series that an expression gives just now, each { metric => labels, value => [ time, number ] }.
sub query {
    my ($self, $expression) = @_;
    my $reply = decode_json(Coldgate::Client->new('/api/v1/query?query=' . uri_escape($expression), port => $self->{port})->body);
    die "$expression: $reply->{error}" unless $reply->{status} eq 'success';
    return @{ $reply->{data}{result} };
}

# The alerts that are active, as in (ColdgateHotKey => 'firing').
sub alerts { map { @{ $_->{metric} }{qw(alertname alertstate)} } $_[0]->query('ALERTS') }

sub DESTROY {
    local $?;
    kill KILL => $_[0]{pid};
    waitpid $_[0]{pid}, 0;
}

1;
