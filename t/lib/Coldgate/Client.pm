package Coldgate::Client;

# One HTTP/1.1 request and its response. The accessors wait for the response.

use strict;
use warnings;

use Coldgate::Loop;
use IO::Socket::INET;

sub dial { IO::Socket::INET->new(PeerAddr => "127.0.0.1:$_[0]", $_[1] ? (LocalAddr => $_[1]) : ()) or die "cannot connect: $@" }

# Options: method, body, port, from (an address), keep (the connection), after (a client whose kept connection is reused).
# The rest are headers.
sub new {
    my ($class, $path, %headers) = @_;
    my ($method, $body, $port, $from, $earlier) = delete @headers{qw(method body port from after)};
    my $self = bless { method => $method // 'GET', received => '' }, $class;
    $self->{socket} = $earlier ? $earlier->{socket} : dial($port // $ENV{TEST_NGINX_SERVER_PORT}, $from);
    watch($self->{socket}, sub { $self->on_read });
    %headers = (Host => 'localhost', defined $body ? ('Content-Length' => length $body) : (), %headers);
    $self->{keep} = delete $headers{keep};
    $headers{Connection} = 'close' unless $self->{keep};
    $self->more(join '', "$self->{method} $path HTTP/1.1\r\n", (map { "$_: $headers{$_}\r\n" } sort keys %headers),
        "\r\n", $body // '');
    return $self;
}

sub more { send_bytes($_[0]{socket}, $_[1]) }

sub on_read {
    my ($self) = @_;
    my $got = sysread $self->{socket}, $self->{received}, 1 << 20, length $self->{received};
    return if !defined $got && $!{EAGAIN};
    if (!$self->{status} && $self->{received} =~ s{\AHTTP/1.1 (\d+).*?\r\n(.*?\r\n)\r\n}{}s) {
        (@$self{qw(status head)}) = ($1, $2);
    }
    $self->{body} = $self->whole_body if $self->{status};
    # nginx sends the last byte just before it stores the answer and frees the slot, and closes just after.
    $self->{ended} = !$got || $self->{keep} && defined $self->{body};
    $self->leave unless $got;
}

sub whole_body {
    my ($self) = @_;
    return '' if $self->{method} eq 'HEAD' || $self->{status} == 304;
    my $rest = $self->{received};
    return length $rest >= $1 ? $rest : undef if $self->{head} =~ /^Content-Length: (\d+)/mi;
    my $body = '';
    while ($rest =~ s/\A([0-9a-f]+)\r\n//i && length $rest >= hex($1) + 2) {
        return $body unless my $size = hex $1;
        $body .= substr substr($rest, 0, $size + 2, ''), 0, $size;
    }
    return undef;
}

sub leave { unwatch($_[0]{socket}) }
sub has_ended { $_[0]{ended} }

sub done {
    my ($self) = @_;
    until_true('a response', sub { $self->{ended} });
    return $self;
}

# A response that was cut off has no status and no body.
sub status { defined $_[0]->done->{body} ? $_[0]{status} : 'cut' }
sub body { $_[0]->done->{body} }
sub header { join ' | ', ($_[0]->done->{head} // '') =~ /^\Q$_[1]\E: (.*?)\r$/mgi }
sub gate { $_[0]->header('X-Gate') }
sub outcome { $_[0]->status . ' ' . $_[0]->gate }

package Coldgate::Client::Http2;

# Just enough HTTP/2 to ask for a path and then reset the stream, leaving the connection open.

use Coldgate::Loop;

sub frame { my ($type, $flags, $stream, $payload) = @_; pack 'CnCCNa*', 0, length $payload, $type, $flags, $stream, $payload }

sub new {
    my ($class, $path) = @_;
    my $socket = Coldgate::Client::dial($ENV{TEST_NGINX_HTTP2});
    watch($socket, sub { sysread $socket, my $ignored, 1 << 16 or unwatch($socket) });
    # HPACK: GET and http from the static table, then :path and :authority as literals.
    my $headers = pack 'CC CC/a* CC/a*', 0x82, 0x86, 0x04, $path, 0x01, 'localhost';
    send_bytes($socket, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" . frame(4, 0, 0, '') . frame(1, 5, 1, $headers));
    return bless { socket => $socket }, $class;
}

sub leave { send_bytes($_[0]{socket}, frame(3, 0, 1, pack 'N', 8)) }

1;
