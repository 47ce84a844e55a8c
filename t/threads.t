# Requests and workers that end while a thread is still working for them. t/lib/slow.c holds the threads up.
use strict;
use warnings;

use Coldgate;
use Coldgate::Loop;
use Coldgate::Pictures;

my ($scratch, $slow) = ($Coldgate::Setup::SCRATCH, $ENV{TEST_NGINX_FILES});
system('cc', qw(-shared -fPIC t/lib/slow.c -o), "$scratch/slow.so", qq(-DSLOW="$slow")) == 0 or die 'cannot compile';
$Test::Nginx::Util::NginxBinary = Coldgate::Rig::put("$scratch/nginx", <<"END");
#!/bin/sh
LD_PRELOAD=$scratch/slow.so exec $ENV{TEST_NGINX_BINARY} "\$@"
END
chmod 0755, $Test::Nginx::Util::NginxBinary;
Coldgate::Rig::put("$scratch/mark.png", png(100, 100, sub { 0, 0, 0, 255 }));

# Runs $start and returns its result, once that has got a thread stuck at a read, a write or an exit.
sub stick {
    my ($what, $start) = @_;
    Coldgate::Rig::put($what, '');
    my $result = $start->();
    until_true("a stuck $what", sub { -e "$slow/stuck" });
    return $result;
}
sub unstick { unlink glob "$slow/{read,write,exit,stuck}" }
push @Coldgate::Rig::AFTER, \&unstick;
run_suite();

__DATA__

=== a reload waits for a thread that reads or writes a cache file
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; aio threads; aio_write on; }
--- scenario
for my $what (qw(write read)) {
    my $client = main::stick($what => sub { ask('/a') });
    reload();
    pause(0.2);
    main::unstick();
    is $client->body, '/a v1', $what;
    until_true('the old workers to exit', sub { workers() == 3 });
}

=== a request outlasts the write of a source that it has given up on
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; image_timeout 2s;
    aio threads; aio_write on;
}
--- scenario
release(body => sample('landscape.jpg'));
my $client = main::stick(write => sub { ask('/a.jpg?w=30', keep => 1) });
is $client->status, 504;
is active(), 1, 'its memory is still in use';
main::unstick();
await_active(0);
is get('/stub', after => $client)->status, 200;
is_deeply [cache_files()], [];

=== a request whose client has left ends with the read or write of its source
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_cache_min_uses 2; limit_cold zone=cold; image_transform on;
    aio threads; aio_write on;
}
--- scenario
release(body => sample('landscape.jpg'));
# The source has a second use before any result has, so it is stored and they are not.
for my $what (qw(write read)) {
    get("/$what.jpg?w=$_") for 1 .. ($what eq 'read' ? 2 : 1);
    my $before = error_log('prematurely closed');
    main::stick($what => sub { ask("/$what.jpg?w=30") })->leave;
    until_true('nginx to notice', sub { error_log('prematurely closed') > $before });
    main::unstick();
    await_active(0);
    is scalar(access_log("$what.jpg.w=30 499")), 1, $what;
}

=== so does one whose mirror is being written
--- config
proxy_cache c; limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache off; mirror /copy; }
location /copy { proxy_pass http://$TEST_NGINX_ORIGIN; aio threads; aio_write on; }
--- scenario
origin(sub { $_->answer if $_->path eq '/copy' });
main::stick(write => sub { my $client = ask('/a'); until_true('both fetches', sub { fetches() == 2 }); $client })->leave;
until_true('nginx to notice', sub { error_log('prematurely closed') });
main::unstick();
await_active(0);
is scalar(access_log('/a 499')), 1;

=== transforms that are running as a worker exits still have their settings
--- zone: slots=16
--- config
location / {
    root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files;
    image_watermark $TEST_NGINX_SCRATCH/mark.png;
}
--- scenario
put('a.jpg', sample('landscape.jpg'));
my @clients = map { ask('/a.jpg?fmt=avif&w=' . (300 + $_)) } 1 .. 16;
until_true('a transform', sub { grep { $_->has_ended } @clients });
my @doomed = workers();
main::stick(exit => sub { kill TERM => @doomed });
pause(1);
main::unstick();
until_true('the workers to exit', sub { error_log('worker process \d+ exited') == 3 });
is scalar(error_log('worker process \d+ exited with code 0')), 3;
