package Coldgate::Cluster;

# More words for a scenario: real stores on loopback, and replicas that share them. All end with the scenario.

use strict;
use warnings;

use Coldgate::Client;
use Coldgate::Loop;
use Coldgate::Setup;
use Cwd qw(abs_path);
use Exporter qw(import);
use File::Path qw(make_path remove_tree);
use IO::Socket::INET;
use List::Util qw(first sum0);
use Test::More;

our @EXPORT = qw(valkey s3 replicas total);
our ($KEY, $SECRET) = qw(TESTKEYID0000 test/secret+0000);

my ($SCRATCH, @running) = "$Coldgate::Setup::SCRATCH/cluster";

sub program {
    my @directories = ($ENV{COLDGATE_SERVERS} // abs_path('target') . '/servers/bin', split /:/, $ENV{PATH});
    return first { -x } map { my $name = $_; map { "$_/$name" } @directories } @_;
}

my %PROGRAMS = (Valkey => program(qw(valkey-server redis-server)), MinIO => program('minio'));

# Skips the suite unless these servers are installed. In CI it fails instead.
sub need {
    my $missing = join ' and ', grep { !$PROGRAMS{$_} } @_ or return;
    $ENV{COLDGATE_SKIP_NOTHING} ? BAIL_OUT("no $missing") : plan skip_all => "it needs $missing, which conda-forge has";
}

sub end_all { $_->stop for splice @running; remove_tree($SCRATCH) }
END { local $?; end_all() }
push @Coldgate::Rig::AFTER, \&end_all;

sub total { my $name = shift; sum0 map { $_->metric($name) } @_ }

# A certificate for 127.0.0.1 with its key, and the authority that signed it.
sub certify {
    my ($directory) = @_;
    my $new = 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2';
    system("cd $directory && exec 2>/dev/null && $new -subj /CN=authority -keyout ca.key -out ca.pem && $new -subj /CN=store -CA ca.pem "
            . '-CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout private.key -out public.crt') == 0
        or die 'openssl failed';
}

sub create {
    my ($class, %fields) = @_;
    my $self = bless { port => Coldgate::Setup::free_port(), %fields }, $class;
    make_path($self->{directory} = "$SCRATCH/$self->{port}");
    certify($self->{directory}) if $self->{tls};
    push @running, $self;
    return $self->start;
}

# Options: tls, and words for the server.
sub valkey { create('Coldgate::Cluster::Valkey', @_) }
sub s3 { create('Coldgate::Cluster::S3', @_) }

# This many, each with `$config` in its image location. Options: zone, environment.
sub replicas { my ($count, $config, @options) = @_; map { create('Coldgate::Cluster::Replica', config => $config, @options) } 1 .. $count }

package Coldgate::Cluster::Server;

use Coldgate::Loop;

sub port { $_[0]{port} }
sub ca { "$_[0]{directory}/ca.pem" }
sub log { join '', Coldgate::Rig::lines("$_[0]{directory}/log") }
sub signal { kill $_[1], -$_[0]{pid} }
sub is_ready { IO::Socket::INET->new("127.0.0.1:$_[0]{port}") }

sub start {
    my ($self) = @_;
    my @command = $self->command;
    unless ($self->{pid} = fork // die $!) {
        setpgrp;
        open STDOUT, '>>', "$self->{directory}/log" and open STDERR, '>&', \*STDOUT;
        %ENV = ((map { $_ => $ENV{$_} } qw(PATH MALLOC_PERTURB_)), %{ $self->{environment} // {} });
        exec @command or POSIX::_exit(1);
    }
    until_true("$command[0] to listen", sub { pause(0.02); $self->is_ready });
    return $self;
}

# Without warning, as when a machine fails.
sub stop {
    my ($self) = @_;
    return unless $self->{pid};
    $self->signal('KILL');
    waitpid delete $self->{pid}, 0;
    until_true('its port to close', sub { !IO::Socket::INET->new("127.0.0.1:$self->{port}") });
}

package Coldgate::Cluster::Valkey;

use parent -norequire, 'Coldgate::Cluster::Server';

sub url { ($_[0]{tls} ? 'rediss' : 'redis') . "://127.0.0.1:$_[0]{port}" }

sub command {
    my ($port, $directory, $tls, $words) = @{ $_[0] }{qw(port directory tls words)};
    my @tls = (qw(--port 0 --tls-auth-clients no --tls-port), $port, '--tls-cert-file', "$directory/public.crt", '--tls-key-file', "$directory/private.key");
    return ($PROGRAMS{Valkey}, qw(--bind 127.0.0.1 --save), '', '--dir', $directory, $tls ? @tls : ('--port', $port), @{ $words // [] });
}

sub call {
    my ($self, @words) = @_;
    my $socket = $self->is_ready;
    print $socket '*' . @words . "\r\n", map { '$' . length() . "\r\n$_\r\n" } @words;
    return reply($socket);
}

sub reply {
    my ($socket) = @_;
    my ($type, $rest) = <$socket> =~ /(.)(.*)\r/;
    return map { reply($socket) } 1 .. $rest if $type eq '*';
    return $rest unless $type eq '$';
    return undef if $rest < 0;
    read $socket, my $bytes, $rest + 2;
    return substr $bytes, 0, $rest;
}

sub results { my @keys = $_[0]->call(KEYS => 'coldgate:results/*'); @keys }
sub holders { my ($self) = @_; grep { ($self->call(GET => $_) // '') =~ /^held / } $self->call(KEYS => 'coldgate:lease/*') }

package Coldgate::Cluster::S3;

use parent -norequire, 'Coldgate::Cluster::Server';

sub endpoint { ($_[0]{tls} ? 'https' : 'http') . "://127.0.0.1:$_[0]{port}" }
sub bare_url { 's3://pictures/shop endpoint=' . $_[0]->endpoint }

sub url {
    my $file = Coldgate::Rig::put("$_[0]{directory}/credentials", "[default]\naws_access_key_id = $KEY\naws_secret_access_key = $SECRET\n");
    return $_[0]->bare_url . " credentials=$file";
}

sub command {
    my ($self) = @_;
    $self->{environment} = { HOME => $self->{directory}, MINIO_ROOT_USER => $KEY, MINIO_ROOT_PASSWORD => $SECRET, MINIO_BROWSER => 'off', MINIO_UPDATE => 'off' };
    return ($PROGRAMS{MinIO}, qw(server --quiet --certs-dir), $self->{directory}, '--address', "127.0.0.1:$self->{port}", "$self->{directory}/data");
}

sub call {
    my ($self, $target, $options) = @_;
    my $trust = $self->{tls} ? '--cacert ' . $self->ca : '';
    return scalar `curl -sm5 $trust --aws-sigv4 aws:amz:us-east-1:s3 -u '$KEY:$SECRET' -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' $options '@{[ $self->endpoint ]}/pictures$target'`;
}

sub is_ready { $_[0]->call('', '-X PUT -w "%{http_code}"') =~ /(200|409)\z/ }
sub results { my @names = $_[0]->call('?list-type=2', '') =~ m{<Key>(shop/results/.*?)</Key>}g; @names }

package Coldgate::Cluster::Replica;

use Coldgate::Loop;
use parent -norequire, 'Coldgate::Cluster::Server';

sub command {
    my ($self) = @_;
    my $user = $> == 0 ? 'user root;' : '';
    return Coldgate::Setup::configure($self->{directory}, 'replica', <<"END", "$user error_log stderr notice; daemon off; worker_processes 2; events { worker_connections 1024; }");
proxy_cache_path cache keys_zone=images:1m use_temp_path=off;
limit_cold_zone zone=cold:1m @{[ $self->{zone} // 'slots=8' ]};
upstream origin { server $ENV{TEST_NGINX_ORIGIN}; }
server {
    listen 127.0.0.1:$self->{port} reuseport;
    add_header X-Gate \$limit_cold_status always;
    add_header X-Store \$image_store always;
    add_header X-Took \$image_transform_time always;
    location = /metrics { cold_metrics; }
    location = /status { cold_status; }
    location = /health { cold_health; }
    location = /purge { cold_purge token=t; }
    location /img/ {
        proxy_pass http://origin/; proxy_cache images; proxy_cache_lock on;
        limit_cold zone=cold; image_transform on; $self->{config}
    }
}
END
}

sub is_ready { $_[0]->SUPER::is_ready && $_[0]->get('/health?ready')->status eq 200 }
sub ask { my ($self, @request) = @_; Coldgate::Client->new(@request, port => $self->{port}) }
sub get { shift->ask(@_)->done }
sub purge { $_[0]->get("/purge?$_[1]", method => 'POST', Authorization => 'Bearer t') }
sub problems { join ' ', @{ JSON::PP::decode_json($_[0]->get('/health')->body)->{problems} } }

# The sum of the series that start so.
sub metric { List::Util::sum0($_[0]->get('/metrics')->body =~ /^coldgate_\Q$_[1]\E\S* (\S+)$/mg) }

sub stop {
    my ($self) = @_;
    Test::More::is(join('', $self->log =~ /^.*(?:\[(?:alert|crit|emerg)\]|panicked).*/mg), '', 'no alert in a replica') if $self->{pid};
    $self->SUPER::stop;
}

1;
