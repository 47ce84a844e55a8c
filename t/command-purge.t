# coldgate purge.
use strict;
use warnings;

use Coldgate;
use Coldgate::Command;
run_suite();

__DATA__

=== sources, prefixes and long lists are purged, at once or softly
--- config
location = /purge { cold_purge token=secret; }
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; image_transform on; cold_grace 1h; }
--- scenario
release(body => tiny_picture());
my @paths = qw(/img/a%20b+c.png?w=8 /img/a%20b+c.png?w=16 /img/spring/1.png?w=8 /img/last.png?w=8 /img/kept.png?w=8);
my $gates = sub { my $gates = join ' ', map { get($_)->gate } @paths; await_active(0); $gates };
my @purge = ('purge', site() . '/purge');
$gates->();
put('token', "secret\n");
is coldgate(@purge, '/img/a b+c.png', qw(--prefix /img/spring/ --token file:token --json))->summary('purged'), '0 purged=5';
is $gates->(), 'PASSED PASSED PASSED WARM WARM';

my $list = join '', (map { "/img/absent-$_.png\r\n" } 1 .. 250), "# and\r\n/img/last.png\r\n";
like coldgate({ COLDGATE_TOKEN => 'secret', stdin => $list }, @purge, '-')->out, qr/removed 2 of \d+ entries/;
is $gates->(), 'WARM WARM WARM PASSED WARM';

for ([@purge, qw(- --token secret)], [qw(sign - --secret secret)], [qw(prewarm -)], ['load', site() . $paths[0], qw(--cold-list -)]) {
    is coldgate({ stdin => "# nothing\n" }, @$_)->status, 1, "$_->[0] of an empty list";
}

my $before = fetches();
is coldgate(@purge, qw(/img/kept.png --soft --token secret --json))->summary('purged'), '0 purged=2';
is get($paths[-1])->outcome, '200 WARM';
until_true('a refresh', sub { fetches() > $before });
is coldgate(@purge, qw(--prefix /img/ --over 10m --token secret))->status, 0;

=== a wrong token, a wrong endpoint and a replica that is down each fail, and say so
--- config
location = /purge { cold_purge token=secret; }
location = /other { default_type application/json; return 200 '{}'; }
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; }
--- scenario
my @purge = ('purge', site() . '/purge', '/img/a');
get('/img/a');
await_active(0);
my $run = coldgate(@purge, qw(--token hunter2));
is $run->status, 3;
like $run->err, qr/token/;
unlike $run->err, qr/hunter2/;
is coldgate(@purge)->status, 2;
like coldgate('purge', site() . '/other', qw(/img/a --token secret))->err, qr/not an answer of cold_purge/;

$run = coldgate(@purge, qw(--token secret --json --replica), "127.0.0.1:$ENV{TEST_NGINX_SPARE}," . site());
is $run->summary('purged'), '3 purged=1';
like $run->err, qr/:$ENV{TEST_NGINX_SPARE}: Connection refused/;
