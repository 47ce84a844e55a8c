# One decode for all the widths of a source, in whichever workers they are asked for.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== widths that arrive together, narrowest first, share a decode across workers
--- zone: slots=16
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on;
    add_header X-Decode $image_decode; add_header X-Worker $pid;
}
--- scenario
my $large = convert(sample('landscape.jpg'), 'w=4800&enlarge=1&fmt=jpeg');
my @widths = map { 150 * $_ } 1 .. 12;
hold();
my @kept;
until_true('two workers', sub { push @kept, get('/stub', keep => 1); @kept >= @widths && $kept[-1]->header('X-Worker') != $kept[-2]->header('X-Worker') });
my @clients = map { park("/a.jpg?w=$_&fmt=jpeg", after => pop @kept) } @widths;
release(body => $large, 'Cache-Control' => 'max-age=600');
is join(', ', map { shape($_) } @clients), join(', ', map { "jpeg ${_}x" . $_ * 2 / 3 } @widths);
my %workers = map { $_->header('X-Worker') => 1 } @clients;
cmp_ok scalar(keys %workers), '>', 1, 'several workers';
# On a very busy machine, one may finish before the widest has begun.
cmp_ok scalar(grep { $_->header('X-Decode') eq 'own' } @clients), '<=', 3, 'decodes';

my ($shared, $alone) = map { pixels($_) } $clients[1]->body, convert($large, 'w=300&fmt=jpeg');
my @errors = map { my @at = ($_ * 37 % 300, $_ * 53 % 200); map { abs(($shared->(@at))[$_] - ($alone->(@at))[$_]) } 0 .. 2 } 1 .. 500;
cmp_ok sum0(@errors) / @errors, '<', 2, 'the same picture';

=== a decode is kept for a moment, for its own source alone, and then gives its memory back
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; add_header X-Decode $image_decode; }
--- scenario
my ($file) = grep { readlink =~ /coldgate-rungs/ } glob '/proc/' . (workers())[0] . '/fd/*';
my $kept = sub { (stat $file)[12] };
my $decodes = sub { join ' ', map { get($_)->header('X-Decode') } @_ };
put('a.jpg', sample('landscape.jpg'));
put('b.jpg', convert(sample('landscape.jpg'), 'negate=1&fmt=jpeg'));
is $decodes->(qw(/a.jpg?w=600&fmt=jpeg /a.jpg?w=600&fmt=webp /a.jpg?w=99&h=99 /b.jpg?w=300 /a.jpg?w=900)), 'own shared shared own own';
is $decodes->(map { "/b.jpg?w=$_" } 400, 600, 900), 'own shared shared', 'after two rising widths, it decodes for more';
cmp_ok $kept->(), '>', 0;

put('a.jpg', sample('portrait.jpg'));
my $replaced = get('/a.jpg?w=200&fmt=jpeg');
is $replaced->header('X-Decode'), 'own';
is shape($replaced), 'jpeg 200x300';
until_true('no rung', sub { !$kept->() });
is $decodes->('/b.jpg?w=100'), 'own';

=== the pixels of a private source are not kept
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; add_header X-Decode $image_decode; }
--- scenario
release(body => sample('landscape.jpg'), 'Cache-Control' => 'private');
is join(' ', map { get("/a.jpg?w=$_")->header('X-Decode') } 600, 300), 'own own';

=== kept decodes give way to a transform that needs their memory
--- http_config
image_memory 1m;
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; add_header X-Decode $image_decode; }
--- scenario
put($_, sample('landscape.jpg')) for qw(a.jpg b.jpg);
my $greedy = '/b.jpg?w=4800&enlarge=1&kernel=linear&fmt=jpeg';
my ($needed) = get($greedy)->body =~ /(\d+) MB/;
reload(sub { s/image_memory 1m/image_memory ${needed}m/ });
# An old worker would free what is kept by its own limit.
until_true('the old workers to end', sub { workers() == 3 });
is join(' ', map { get($_)->header('X-Decode') } '/a.jpg?w=1100&fmt=jpeg', '/a.jpg?w=900&fmt=jpeg'), 'own shared';
is get("$greedy&q=79")->status, 200;
is get('/a.jpg?w=1100&fmt=webp')->header('X-Decode'), 'own';

=== those who wait for a worker that dies decode for themselves
--- zone: slots=8
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- expected_alert: exited on signal 9
--- scenario
put('large.png', convert(sample('landscape.jpg'), 'w=4800&enlarge=1&fmt=png'));
my %connections;
until_true('two workers', sub { my $kept = get('/stub', keep => 1); $connections{ $kept->header('X-Worker') } = $kept; keys %connections > 1 });
my ($doomed, $other) = keys %connections;
my $before = pool_seconds();
my $wide = ask('/large.png?w=3000&fmt=avif', after => $connections{$doomed});
until_true('work', sub { pool_seconds() > $before + 0.01 });
kill STOP => $doomed;
my $narrow = ask('/large.png?w=300&fmt=jpeg', after => $connections{$other});
pause(0.4);
kill KILL => $doomed;
is shape($narrow), 'jpeg 300x200';
