package Coldgate::Twin;

# One of the servers that t/stock.t compares, with one worker, and their origin. `play` tells all that a step did.

use strict;
use warnings;

use Coldgate::Loop;
use Coldgate::Setup;
use IO::Socket::INET;
use POSIX qw(WNOHANG);
use Socket;

my ($listener, $open, $step, @fetches, @started);

END { local $?; $_->stop for @started }

sub slurp { open my $file, '<:raw', $_[0] or return ''; local $/; <$file> // '' }

# Options: main, http and server (configuration), and env.
sub start {
    my ($class, $name, %with) = @_;
    my ($directory, $port) = ("$Coldgate::Setup::SCRATCH/$name", Coldgate::Setup::free_port());
    mkdir $directory;
    open my $file, '>', "$directory/nginx.conf" or die $!;
    print $file join "\n", $with{main}, $> == 0 ? 'user root;' : (), 'daemon off; pid nginx.pid; error_log error.log; events {}',
        'http {', (map { "${_}_temp_path $_;" } qw(client_body proxy fastcgi uwsgi scgi)), 'access_log off;',
        'keepalive_timeout 1d; keepalive_time 1d; keepalive_requests 1000000000;', $with{http} // '',
        "server { listen 127.0.0.1:$port; location = /stub { stub_status; access_log off; }", $with{server} // '', '} }';
    close $file;
    my $pid = fork // die $!;
    unless ($pid) {
        %ENV = (%ENV, %{ $with{env} // {} });
        open STDERR, '>>', "$directory/error.log" or die $!;
        exec $ENV{TEST_NGINX_BINARY}, qw(-e stderr -p), "$directory/", qw(-c nginx.conf) or die $!;
    }
    push @started, my $self = bless { name => $name, directory => $directory, port => $port, pid => $pid }, $class;
    until_true("$name to listen", sub {
        die "$name did not start: ", $self->read_file('error.log') if waitpid $pid, WNOHANG;
        IO::Socket::INET->new("127.0.0.1:$port");
    });
    $self->requests;
    return $self;
}

sub stop {
    my $pid = delete $_[0]{pid} or return;
    kill TERM => $pid;
    waitpid $pid, 0;
}

sub read_file { slurp("$_[0]{directory}/$_[1]") }

# How many requests it is working on, the one that asks aside.
sub requests {
    my ($self) = @_;
    my ($stub, $text) = ($self->{stub} //= $self->dial, '');
    syswrite $stub, "GET /stub HTTP/1.1\r\nHost: localhost\r\n\r\n";
    sysread $stub, $text, 4096, length $text or die "$self->{name} has crashed" until $text =~ /Waiting: \d+ \n/;
    return ($text =~ /Writing: (\d+)/)[0] - 1;
}

# IO::Socket::INET's way would take half of the test's time.
sub dial {
    socket my $socket, AF_INET, SOCK_STREAM, 0 or die $!;
    connect $socket, pack_sockaddr_in($_[0]{port}, INADDR_LOOPBACK) or die $!;
    return $socket;
}

sub names {
    opendir my $directory, "$_[0]{directory}/cache" or die $!;
    return grep { !/^\./ } readdir $directory;
}

# The cache's files by name: when each expires, and all else that it says. Bare nginx leaves some temporary ones behind.
sub files {
    my ($self) = @_;
    return { map {
        my $bytes = $self->read_file("cache/$_");
        my ($expiry, $updating, $error, $start) = unpack 'x8 q3 x22 S', $bytes;
        $_ => { expiry => $expiry, windows => "$updating $error", answer => substr $bytes, $start };
    } grep { !/\./ } $self->names };
}

sub remove { my $self = shift; unlink map { "$self->{directory}/cache/$_" } @_ }

sub expire {
    my ($self, $time, @names) = @_;
    for (@names) {
        open my $file, '+<:raw', "$self->{directory}/cache/$_" or die $!;
        seek $file, 8, 0;
        print $file pack 'q', $time;
    }
}

sub play {
    (my $self, my $path, $step) = @_;
    @fetches = ();
    my ($socket, $received, $has_ended) = ($self->dial, '');
    watch($socket, sub { sysread $socket, $received, 1 << 20, length $received or $has_ended = 1 });
    my $head = join "\r\n", "$step->{method} $path HTTP/$step->{version}", 'Host: localhost', 'Connection: close', @{ $step->{headers} }, '', '';
    if ($step->{is_late} && length $step->{body}) {
        send_bytes($socket, $head);
        $self->requests for 1, 2;    # in two turns, the worker has accepted the connection and read the head alone
        send_bytes($socket, $step->{body});
    } else {
        send_bytes($socket, $head . $step->{body});
    }
    until_true('a response', sub { $has_ended });
    unwatch($socket);
    until_true('the end of all work', sub { $self->requests == 0 });
    1 while accept_fetch();
    until_true('the origin to be left alone', sub { !$open });

    # The cache loader may come upon a file as the test removes it.
    my @alerts = grep { !/stat\(\)/ } $self->read_file('error.log') =~ /\[(?:crit|alert|emerg)\] \S+ (?:\*\d+ )?([^,\n]*)/g;
    my $log = $self->read_file('access.log') . join '', map { "$_\n" } @alerts;
    truncate "$self->{directory}/$_.log", 0 for qw(access error);
    return { response($received), log => $log, fetches => [sort { $a->{via} cmp $b->{via} } @fetches], files => $self->files };
}

# How much of a response gets out before it is cut off depends on timing.
sub response {
    my ($head, $body) = $_[0] =~ s/\b\d{20}\b/BOUNDARY/gr =~ /\A(.*?\r\n)\r\n(.*)\z/s or return (head => '', body => '');
    $head =~ s/^Date: .*\n//m;
    return (head => $head, body => $head =~ /^Transfer-Encoding: chunked/m && length $body ? unchunk($body) // 'cut off' : $body);
}

sub unchunk {
    my ($rest, $body) = ($_[0], '');
    while ($rest =~ s/\A([0-9a-f]+)\r\n//i && length $rest >= hex($1) + 2) {
        return $body unless my $size = hex $1;
        $body .= substr substr($rest, 0, $size + 2, ''), 0, $size;
    }
    return undef;
}

sub start_origin {
    $listener = IO::Socket::INET->new(LocalAddr => $ENV{TEST_NGINX_ORIGIN}, Listen => 64, ReuseAddr => 1) or die $@;
    watch($listener, \&accept_fetch);
}

sub accept_fetch {
    accept my $socket, $listener or return;
    my ($bytes, $is_answered) = ('');
    $open++;
    watch($socket, sub {
        unless (sysread $socket, $bytes, 1 << 20, length $bytes) {
            $open--;
            return unwatch($socket);
        }
        my ($head, $body) = $bytes =~ /\A(.*?\r\n)\r\n(.*)\z/s or return;
        $body = unchunk($body) // return if $head =~ /^Transfer-Encoding: chunked/m;
        return if $is_answered || $head =~ /^Content-Length: (\d+)/m && length $body < $1;
        $is_answered = 1;
        my $via = ($head =~ /^X-Via: (\w+)/m)[0] // '';
        my $answer = $via ? $step->{fallback} : $step->{answers}[ (grep { !$_->{via} } @fetches) ? 1 : 0 ];
        my ($status, $text) = answer($head, $answer);
        push @fetches, { %$answer, via => $via, status => $status, head => $head, request => "$head\r\n$body" };
        return unless defined $text;
        $socket->blocking(1);
        syswrite $socket, $text;
        shutdown $socket, 1;
    });
    return 1;
}

# The status and bytes of an answer to the request.
sub answer {
    my ($request, $answer) = @_;
    return (0, { silence => undef, close => '', garbage => "HTTP/1.1 200 OK\r\nBad Name: 1\r\n\r\n" }->{ $answer->{fault} }) if $answer->{fault};
    my ($status, $body, $framing, @headers) = (@$answer{qw(status body framing)}, @{ $answer->{headers} });
    if ($status == 200 && $answer->{heeds_conditions} && $request =~ /^If-(None-Match|Modified-Since):/m) {
        $status = 304;
    } elsif ($status == 200 && $answer->{heeds_ranges} && $request =~ /^Range: bytes=(\d+)-(\d*)\r/m) {
        my ($from, $size) = ($1, length $body);
        ($status, $body) = $from < $size ? (206, substr $body, $from, ($2 || $size) - $from + 1) : (416, '');
        push @headers, 'Content-Range: bytes ' . (length $body ? "$from-" . ($from + length($body) - 1) : '*') . "/$size";
    }
    if ($status == 204 || $status == 304) {
        $body = '';
    } elsif ($framing eq 'chunks' && $request =~ m{ HTTP/1.1\r}) {
        push @headers, 'Transfer-Encoding: chunked';
        $body = join '', map { sprintf "%x\r\n%s\r\n", length, $_ } $body =~ /.{1,9000}/gs, '';
    } elsif ($framing ne 'close') {
        push @headers, 'Content-Length: ' . length $body;
    }
    $body = substr $body, 0, $request =~ /^HEAD/ ? 0 : length($body) / 2 if $answer->{is_cut} || $request =~ /^HEAD/;
    return ($status, join "\r\n", "HTTP/1.1 $status Whatever", 'Connection: close', @headers, '', $body);
}

1;
