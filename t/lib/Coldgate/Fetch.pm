package Coldgate::Fetch;

# One request that the mock origin has received, in HTTP, FastCGI, SCGI or uwsgi.

use strict;
use warnings;

use Coldgate::Loop;

# Takes a whole request off the front of a connection's bytes, if one is there.
sub take {
    my ($class, $socket, $bytes) = @_;
    my %fetch = (socket => $socket, protocol => 'http');
    if ($$bytes =~ /\A\x01\x01/) {
        return unless $$bytes =~ /\x01\x05\0\x01\0\0\0\0\z/;    # the empty record that ends stdin
        @fetch{qw(protocol path)} = ('fastcgi', $$bytes =~ m{REQUEST_URI([\x21-\x7e]+)});
    } elsif ($$bytes =~ /\A(\d+):/) {
        return if length $$bytes < length($1) + $1 + 2;
        ($fetch{path}) = $$bytes =~ /REQUEST_URI\0([^\0]+)/;
    } elsif ($$bytes =~ /\A\0/) {
        return if length $$bytes < 4 || length $$bytes < 4 + unpack 'xv', $$bytes;
        $fetch{path} = { unpack 'x4 (v/a)*', $$bytes }->{REQUEST_URI};
    } else {
        @fetch{qw(method path head body)} = $$bytes =~ /\A(\S+) (\S+) \S+\r\n(.*?\r\n)\r\n(.*)\z/s or return;
        return if $fetch{head} =~ /^Content-Length: (\d+)/mi && length $fetch{body} < $1;
    }
    $$bytes = '';
    return bless \%fetch, $class;
}

sub path { $_[0]{path} }
sub header { join ' | ', $_[0]{head} =~ /^\Q$_[1]\E: (.*?)\r$/mgi }

# Options: status, body, and upto (the bytes of the body to send for now). The rest are headers, in the order
# of their names; undef leaves one out. The default body is the path and how often that has been fetched.
sub answer {
    my ($self, %headers) = @_;
    my ($status, $body, $upto) = delete @headers{qw(status body upto)};
    $status //= 200;
    $body //= "$self->{path} v$self->{version}";
    %headers = ('Cache-Control' => $status < 400 ? 'max-age=600' : undef, 'Content-Length' => length $body, %headers);
    my $head = join '', map { "$_: $headers{$_}\r\n" } grep { defined $headers{$_} } sort keys %headers;
    if ($self->{protocol} eq 'fastcgi') {
        my $record = sub { pack 'CCnnxxa*', 1, $_[0], 1, length $_[1], $_[1] };
        return $self->finish($record->(6, "Status: $status\r\n$head\r\n$body") . $record->(6, '') . $record->(3, "\0" x 8));
    }
    $self->{unmarked} = !defined $headers{'Content-Length'};
    $head = "HTTP/1.1 $status Whatever\r\n$head\r\n";
    return $self->finish($head . $body) unless defined $upto;
    $self->{rest} = substr $body, $upto;
    send_bytes($self->{socket}, $head . substr $body, 0, $upto);
}

sub answer_range {
    my ($self, $file, @options) = @_;
    my ($from, $to) = $self->header('Range') =~ /(\d+)-(\d+)/ or return $self->answer(body => $file, @options);
    my $part = substr $file, $from, $to - $from + 1;
    my $range = sprintf 'bytes %d-%d/%d', $from, $from + length($part) - 1, length $file;
    $self->answer(status => 206, body => $part, 'Content-Range' => $range, @options);
}

# Sends the rest of an answer, and closes the connection unless nginx wants to keep it.
sub finish {
    my ($self, $bytes) = @_;
    $self->{over} = 1;
    send_bytes($self->{socket}, $bytes // $self->{rest});
    hang_up($self->{socket}) if !$self->{head} || $self->{unmarked} || $self->header('Connection') eq 'close';
}

sub break_off {
    $_[0]{over} = 1;
    hang_up($_[0]{socket});
}

1;
