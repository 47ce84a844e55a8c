package Coldgate::Rig;

# The words of a "--- scenario": clients, a mock origin, and a look at nginx.

use strict;
use warnings;

use Coldgate::Client;
use Coldgate::Fetch;
use Coldgate::Loop;
use Coldgate::Pictures;
use Digest::SHA qw(hmac_sha256);
use Exporter qw(import);
use File::Path qw(make_path remove_tree);
use IO::Compress::Gzip qw(gzip);
use IO::Socket::INET;
use JSON::PP qw(decode_json);
use List::Util qw(max min sum0 uniq);
use MIME::Base64 qw(encode_base64url);
use Test::More;
use URI::Escape qw(uri_escape);

our @EXPORT = qw(error_log);

my (@asked, @fetches, $peak, $connections, $respond, $uncounted);

sub play {
    my ($scenario) = @_;
    ($peak, $connections, $uncounted, @asked, @fetches) = (0, 0, 1);
    origin(sub { $_->answer });
    remove_tree($ENV{TEST_NGINX_FILES});
    make_path($ENV{TEST_NGINX_FILES});
    my $listener = IO::Socket::INET->new(LocalAddr => $ENV{TEST_NGINX_ORIGIN}, Listen => 1024, ReuseAddr => 1) or die $@;
    watch($listener, sub { serve($listener->accept // return) });
    eval "$scenario; 1" or fail("the scenario died: $@");
    $_->() for our @AFTER;
    Coldgate::Loop::close_all();
}

sub serve {
    my ($socket, $bytes, $latest) = ($_[0], '');
    $connections++;
    watch($socket, sub {
        unless (sysread $socket, $bytes, 1 << 20, length $bytes) {
            $latest->{over} = 1 if $latest;
            return unwatch($socket);
        }
        local $_ = my $fetch = Coldgate::Fetch->take($socket, \$bytes) or return;
        push @fetches, $latest = $fetch;
        $fetch->{version} = fetches($fetch->path);
        $peak = max($peak, scalar(held()));
        $respond->();
    });
}

# The origin. `origin` says what to do with each fetch, which is in $_; `hold` leaves them unanswered.
sub origin { $respond = $_[0] }
sub hold { origin(sub { }) }
sub held { grep { !$_->{over} } @fetches }
sub fetches { my ($path) = @_; grep { !defined $path || $_->path eq $path } @fetches }
sub peak { $peak }
sub connections { $connections }

# Answers what is held, and all that comes later, with these options.
sub release {
    my @options = @_;
    origin(sub { $_->answer(@options) });
    $_->answer(@options) for held();
}

sub await_held {
    my ($count) = @_;
    until_true("$count held fetches", sub { held() >= $count });
    return (held())[-1];
}

# A resolver on the spare port. `$lookup` gives a name's IPv4 addresses, or undef to stay silent.
sub resolver {
    my ($lookup) = @_;
    my $socket = IO::Socket::INET->new(Proto => 'udp', LocalAddr => "127.0.0.1:$ENV{TEST_NGINX_SPARE}") or die $@;
    watch($socket, sub {
        my $peer = $socket->recv(my $query, 512);
        my $addresses = $lookup->(join '.', grep { length } unpack '(C/a)*', substr $query, 12, -4) or return;
        my $head = pack 'a2 n5', $query, @$addresses ? 0x8180 : 0x8183, 1, scalar @$addresses, 0, 0;
        my @records = map { pack 'n3 N n C4', 0xc00c, 1, 1, 60, 4, split /\./ } @$addresses;
        $socket->send(join('', $head, substr($query, 12), @records), 0, $peer);
    });
}

# Clients. `ask` returns at once, `get` when the response is in.
sub ask { push @asked, Coldgate::Client->new(@_); $asked[-1] }
sub get { Coldgate::Client->new(@_)->done }
sub signature { my ($secret, $message) = @_; encode_base64url(hmac_sha256($message, $secret)) }
sub ask_http2 { Coldgate::Client::Http2->new(@_) }
sub crowd { my $count = shift; map { ask(@_) } 1 .. $count }

# How many clients gave each value of a method, as in "200 COALESCED x9, 200 PASSED x1".
sub tally {
    my ($method, @clients) = @_;
    my %count;
    $count{ $_->$method }++ for @clients;
    return join ', ', map { "$_ x$count{$_}" } sort keys %count;
}

# How many requests nginx is working on, the one that asks aside.
sub active { (get('/stub')->body =~ /Writing: (\d+)/)[0] - $uncounted }

# A killed worker's requests are never taken off the count.
sub forget_active { pause(0.1); $uncounted += active() }

# Waits until there are exactly this many, so each of them has reached its wait.
sub await_active {
    my ($count) = @_;
    until_true("$count active requests", sub { active() == $count });
    pause(0.02);
}

# Asks, and returns once the request is waiting for something, or has displaced one that was.
sub park {
    my $others = grep { !$_->has_ended } @asked;
    # A request that has been answered is still counted while nginx lingers over closing it.
    my $before = active();
    until_true('a steady count', sub { pause(0.02); (my $earlier, $before) = ($before, active()); $earlier == $before });
    my $client = ask(@_);
    until_true('a request to wait', sub { active() > $before || $others >= grep { !$_->has_ended } @asked });
    pause(0.02);
    return $client;
}

# Caches a copy that has expired already. Options are the answer's; ago is how long since.
sub expired {
    my ($path, %options) = @_;
    my $before = $respond;
    my $expiry = time - (delete $options{ago} // 1);
    origin(sub { $_->answer(%options, 'X-Accel-Expires' => "\@$expiry") });
    get($path);
    await_active(0);
    origin($before);
}

# Fills a location's gate and empties it again. Returns "slots+queue", as far as 20 requests can tell.
sub capacity {
    my ($prefix) = @_;
    await_active(0);
    hold();
    my @clients = map { ask("$prefix/capacity-" . rand) } 1 .. 20;
    my $open = sub { scalar grep { !$_->has_ended } @clients };
    until_true('all to be placed', sub { active() == $open->() });
    pause(0.1);
    my $found = held() . '+' . ($open->() - held());
    release();
    $_->done for @clients;
    return $found;
}

# For blocks with "cold_purge token=secret" at /purge, and "cold_metrics" at /metrics. `purge` returns the JSON.
sub purge { my $query = shift; decode_json(get("/purge?$query", method => 'POST', Authorization => 'Bearer secret', @_)->body) }

# The sum of the series of that name whose labels hold the text.
sub metric {
    my ($name, $label) = (@_, '');
    my @values = get('/metrics')->body =~ /^coldgate_$name(?=[{ ])(?=.*\Q$label\E)\S* (\S+)$/mg or die "no metric $name";
    return sum0(@values);
}

# nginx.
sub lines { open my $file, '<', $_[0] or return; <$file> }
sub error_log { my ($pattern) = @_; grep { !$pattern || /$pattern/ } lines("$ENV{TEST_NGINX_SERVROOT}/logs/error.log") }
sub access_log { my ($pattern) = @_; grep { /$pattern/ } lines("$ENV{TEST_NGINX_SERVROOT}/logs/cold.log") }
sub cache_files { my @files = glob "$ENV{TEST_NGINX_SERVROOT}/c_cache/*"; @files }
sub cache_entries { my ($kind) = @_; grep { /\nKEY: $kind / } map { join '', lines($_) } cache_files() }
sub master { 0 + (lines("$ENV{TEST_NGINX_SERVROOT}/logs/nginx.pid"))[0] }

sub workers {
    my @children = map { m{^/proc/(\d+)} } glob '/proc/[0-9]*';
    my $master = master();
    return grep { ((lines("/proc/$_/stat"))[0] // '') =~ /\) [^Z] $master / && join('', lines("/proc/$_/cmdline")) =~ /worker/ } @children;
}

# The seconds of CPU that the threads of all workers' pools have used.
sub pool_seconds {
    my @threads = grep { /\(coldgate-/ } map { lines($_) } map { glob "/proc/$_/task/*/stat" } workers();
    return sum0(map { (split ' ', s/.*\) //r)[11, 12] } @threads) / 100;
}

# Reloads, after changing the configuration in $_, and returns once the old workers have stopped listening.
sub reload {
    my ($change) = @_;
    my $path = "$ENV{TEST_NGINX_SERVROOT}/conf/nginx.conf";
    local $_ = join '', lines($path);
    $change->() if $change;
    put($path, $_);
    my $before = error_log('gracefully shutting down');
    kill HUP => master();
    until_true('a reload', sub { error_log('gracefully shutting down') >= $before + 3 });
}

sub put {
    my ($path, $bytes) = @_;
    $path = "$ENV{TEST_NGINX_FILES}/$path" unless $path =~ m{^/};
    make_path($path =~ s{/[^/]*$}{}r);
    open my $file, '>:raw', $path or die "$path: $!";
    print $file $bytes;
    close $file;
    return $path;
}

1;
