# Loaded but not configured, the module leaves nginx's processes and configurations as they are.
use strict;
use warnings;

use Coldgate::Client;
use Coldgate::Setup;
use Coldgate::Twin;
use Test::More;

plan skip_all => 'this nginx cannot be without the module' unless $Coldgate::Setup::MODULE;

# /proc shows neither the allocator's settings nor timers. A preloaded library reports them.
my $spy = "$Coldgate::Setup::SCRATCH/spy.so";
open my $compiler, '|-', qw(cc -shared -fPIC -x c - -ldl -o), $spy or die $!;
print $compiler <<'END';
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void report(const char *what) {
    FILE *file = fopen(getenv("SPY"), "a");
    fputs(what, file);
    fclose(file);
}

int mallopt(int name, int value) {
    report("mallopt\n");
    return ((int (*)(int, int)) dlsym(RTLD_NEXT, "mallopt"))(name, value);
}

/* nginx tries epoll out with one event at start. Its only timers here are those of a connection, which run for a day. */
int epoll_wait(int fd, void *events, int most, int timeout) {
    if (most > 1 && timeout >= 0 && timeout < 80000000) report("timer\n");
    return ((int (*)(int, void *, int, int)) dlsym(RTLD_NEXT, "epoll_wait"))(fd, events, most, timeout);
}
END
close $compiler or die 'cannot compile';

my $load = "load_module $Coldgate::Setup::MODULE;";
my $bare = traits(bare => '', '');
is_deeply traits(idle => $load, ''), $bare, 'the master and the worker are as without the module';

my $busy = traits(busy => $load, 'limit_cold_zone zone=cold:1m; limit_cold zone=cold;', 'location / { image_transform files; }');
isnt $busy->{$_}, $bare->{$_}, "in use, it shows in the $_" for map({ "worker's $_" } qw(threads descriptors zones)), qw(mallopt timer);

my $own = Coldgate::Twin->start(variables => main => $load, http => 'map $uri $image_error { default "map"; } geo $image_store { default geo; }',
    server => 'location ~ ^/(?<image_source>\w+)$ { set $image_key set; return 200 "$image_key $image_error $image_store $image_source"; }');
is(Coldgate::Client->new('/capture', port => $own->{port})->body, 'set map geo capture', 'a configuration keeps its own variables');

done_testing;

sub traits {
    my ($name, $main, $http, $server) = @_;
    my $report = "$Coldgate::Setup::SCRATCH/$name.spy";
    my $nginx = Coldgate::Twin->start($name, main => "$main env SPY;", http => "$http client_header_timeout 1d; lingering_close off;",
        server => 'location = /pid { return 200 $pid; }' . ($server // ''),
        env => { SPY => $report, LD_PRELOAD => join ' ', $ENV{LD_PRELOAD} // (), $spy });
    my $worker = Coldgate::Client->new('/pid', port => $nginx->{port})->body;
    my %traits;
    for ([master => $nginx->{pid}], [worker => $worker]) {
        my ($role, $pid) = @$_;
        my $status = Coldgate::Twin::slurp("/proc/$pid/status");
        $traits{"$role\'s threads"} = ($status =~ /^Threads:\s*(\d+)/m)[0];
        # The master blocks signals whenever it is awake.
        $traits{"$role\'s signals"} = join ' ', $status =~ /^Sig(?:Ign|Cgt).*/mg, $role eq 'worker' ? $status =~ /^SigBlk.*/mg : ();
        $traits{"$role\'s settings"} = join ' ', $status =~ /^(?:Umask|Cpus_allowed|THP_enabled):.*/mg, getpriority 0, $pid;
        $traits{"$role\'s limits"} = Coldgate::Twin::slurp("/proc/$pid/limits");
        $traits{"$role\'s zones"} = () = Coldgate::Twin::slurp("/proc/$pid/maps") =~ /^\S+ ...s /mg;
        $traits{"$role\'s descriptors"} = descriptors($pid);
    }
    $traits{$_} = 0 + (Coldgate::Twin::slurp($report) =~ /^$_$/m) for qw(mallopt timer);
    $nginx->stop;
    return \%traits;
}

sub descriptors { join ' ', sort map { readlink($_) =~ s{.*/|:\[\d+\]}{}r } glob "/proc/$_[0]/fd/*" }
