package Coldgate::Setup;

# Chooses ports and directories before Test::Nginx reads its environment.

use strict;
use warnings;

use Cwd qw(abs_path);
use File::Temp qw(tempdir);
use IO::Socket::INET;

our $SCRATCH = tempdir('coldgate-XXXXXX', TMPDIR => 1, CLEANUP => 1);
our $MODULE = $ENV{COLDGATE_MODULE} // abs_path('target/release/ngx_http_coldgate_module.so');
our $COMMAND = $ENV{COLDGATE} // abs_path('target/release/coldgate');

# Below the range that the kernel gives outgoing connections, which could take a port before nginx does.
sub free_port {
    our %taken;
    while (1) {
        my $port = 20_000 + int rand 10_000;
        return $port if !$taken{$port}++ && IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => $port);
    }
}

$ENV{TEST_NGINX_BINARY} //= $ENV{NGINX_BINARY} // 'nginx';
# An empty name is for an nginx that has the module built in.
$ENV{TEST_NGINX_LOAD_MODULES} = $MODULE if $MODULE;
$ENV{TEST_NGINX_REUSE_PORT} = 1;
# glibc fills new and freed memory with a pattern, so that reading either goes wrong every time.
$ENV{MALLOC_PERTURB_} = 165;
$ENV{TEST_NGINX_SERVROOT} = "$SCRATCH/servroot";
$ENV{TEST_NGINX_SCRATCH} = $SCRATCH;
$ENV{TEST_NGINX_FILES} = "$SCRATCH/files";
$ENV{"TEST_NGINX_$_"} = free_port() for qw(SERVER_PORT HTTP2 SPARE ORIGIN_PORT);
$ENV{TEST_NGINX_ORIGIN} = "127.0.0.1:$ENV{TEST_NGINX_ORIGIN_PORT}";

sub version {
    my @parts = `$ENV{TEST_NGINX_BINARY} -v 2>&1` =~ m{/(\d+)\.(\d+)\.(\d+)} or die 'cannot run nginx';
    return sprintf '%d.%03d%03d', @parts;
}

# Writes a whole configuration around an http block, and returns the command that uses it.
sub configure {
    my ($directory, $name, $http, $main) = @_;
    open my $file, '>', "$directory/$name.conf" or die $!;
    my $temp = join '', map { "${_}_temp_path $directory/$_; " } qw(client_body proxy fastcgi uwsgi scgi);
    print $file "load_module $MODULE; pid $name.pid; error_log stderr; $main\nhttp { access_log off; $temp\n$http\n}\n";
    close $file;
    return ($ENV{TEST_NGINX_BINARY}, qw(-e stderr -p), "$directory/", -c => "$name.conf");
}

# Runs "nginx -t" on an http block, and returns whether it passed and what it said.
sub check_config {
    my ($http, $events) = @_;
    my @command = configure($SCRATCH, 'check', $http, "events { @{[ $events // '' ]} }");
    my $said = `@command -t -q 2>&1`;
    return ($? == 0, $said);
}

# Starts another nginx, with two workers, and returns its pid once it listens on the port.
sub start {
    my ($name, $http, $port) = @_;
    mkdir "$SCRATCH/$name";
    my @command = configure("$SCRATCH/$name", $name, $http, ($> == 0 ? 'user root; ' : '') . 'daemon off; worker_processes 2; events {}');
    my $pid = fork // die $!;
    exec @command unless $pid;
    IO::Socket::INET->new("127.0.0.1:$port") ? return $pid : select undef, undef, undef, 0.05 for 1 .. 200;
    die "$name did not start";
}

1;
