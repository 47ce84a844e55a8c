package Coldgate::Browser;

# A headless Chromium with one page, driven over the DevTools protocol on a socket pair.

use strict;
use warnings;

use Coldgate::Loop;
use File::Temp qw(tempdir);
use JSON::PP;
use List::Util qw(first);
use MIME::Base64 qw(decode_base64);
use POSIX ();
use Socket;

sub new {
    my ($class) = @_;
    my $program = first { `sh -c 'command -v $_'` } qw(chromium chromium-browser google-chrome) or die 'no Chromium';
    socketpair my $near, my $far, AF_UNIX, SOCK_STREAM, 0 or die $!;
    my $home = tempdir(DIR => $ENV{TEST_NGINX_SCRATCH});
    my $pid = fork // die $!;
    unless ($pid) {
        open STDIN, '<&', $far;
        open $_, '>>', "$home/log" for \*STDOUT, \*STDERR;
        @ENV{qw(HOME MALLOC_PERTURB_)} = ($home, 0);
        # It reads descriptor 3 and writes 4. Its sandbox does not start for root, and it can resolve no name.
        exec 'sh', '-c', 'exec "$@" 3<&0 4>&0 </dev/null', 'sh', $program, "--user-data-dir=$home",
            qw(--headless --remote-debugging-pipe --disable-gpu --disable-dev-shm-usage --no-first-run --no-proxy-server),
            qw(--disable-background-networking --disable-component-update), ($> == 0 ? '--no-sandbox' : ()),
            '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' or POSIX::_exit(1);
    }
    my ($bytes, $messages) = ('', []);
    watch($near, sub {
        sysread $near, $bytes, 1 << 20, length $bytes or return unwatch($near);
        push @$messages, decode_json($1) while $bytes =~ s/\A([^\0]*)\0//;
    });
    my $self = bless { pid => $pid, socket => $near, messages => $messages }, $class;
    my $target = $self->call('Target.createTarget', url => 'about:blank')->{targetId};
    $self->{session} = $self->call('Target.attachToTarget', targetId => $target, flatten => \1)->{sessionId};
    $self->call("$_.enable") for qw(Log Network Runtime);
    return $self;
}

sub call {
    my ($self, $method, %params) = @_;
    my ($id, $reply) = ++$self->{calls};
    my %session = $self->{session} ? (sessionId => $self->{session}) : ();
    send_bytes($self->{socket}, encode_json({ id => $id, method => $method, params => \%params, %session }) . "\0");
    until_true("Chromium's answer to $method", sub { $reply = first { ($_->{id} // 0) == $id } @{ $self->{messages} } });
    return $reply->{result} // die "$method: $reply->{error}{message}";
}

sub events { my ($self, $method) = @_; map { $_->{params} } grep { ($_->{method} // '') eq $method } @{ $self->{messages} } }
sub visit { $_[0]->call('Page.navigate', url => "http://127.0.0.1:$ENV{TEST_NGINX_SERVER_PORT}$_[1]") }
sub run { $_[0]->call('Runtime.evaluate', expression => $_[1], returnByValue => \1)->{result}{value} }
sub texts { @{ $_[0]->run("[...document.querySelectorAll('$_[1]')].map((node) => node.textContent)") // [] } }
sub requests { map { $_->{request}{url} } $_[0]->events('Network.requestWillBeSent') }

# Exceptions, and all that the console would show, such as a breach of the Content-Security-Policy.
sub complaints {
    my ($self) = @_;
    return (map({ $_->{entry}{text} } $self->events('Log.entryAdded')),
        map { $_->{exceptionDetails}{exception}{description} } $self->events('Runtime.exceptionThrown'));
}

# Whether some element that the selector finds comes to have a text that matches.
sub shows {
    my ($self, $selector, $pattern) = @_;
    return eval { until_true($selector, sub { pause(0.1); grep { /$pattern/ } $self->texts($selector) }); 1 };
}

sub emulate {
    my ($self, $width, $scheme) = @_;
    $self->call('Emulation.setDeviceMetricsOverride', width => $width, height => 800, deviceScaleFactor => 1, mobile => \0);
    $self->call('Emulation.setEmulatedMedia', features => [ { name => 'prefers-color-scheme', value => $scheme } ]);
}

# Saves a picture of the whole page, if SCREENSHOTS names a directory.
sub photograph {
    my ($self, $name) = @_;
    return unless $ENV{SCREENSHOTS};
    my $clip = $self->run('({ x: 0, y: 0, scale: 1, width: innerWidth, height: document.documentElement.scrollHeight })');
    open my $file, '>:raw', "$ENV{SCREENSHOTS}/$name.png" or die $!;
    print $file decode_base64($self->call('Page.captureScreenshot', clip => $clip, captureBeyondViewport => \1)->{data});
}

# Chromium ends when its pipe does.
sub DESTROY {
    local $?;
    unwatch($_[0]{socket});
    waitpid $_[0]{pid}, 0;
}

1;
