# coldgate prewarm.
use strict;
use warnings;

use Coldgate;
use Coldgate::Command;

my $scratch = $Coldgate::Setup::SCRATCH;
system("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=www.example.test -days 2 "
    . "-addext subjectAltName=DNS:www.example.test -addext basicConstraints=CA:FALSE "
    . "-keyout $scratch/key.pem -out $scratch/certificate.pem 2>/dev/null") == 0 or die 'openssl failed';
run_suite();

__DATA__

=== the entries that browsers ask for are warmed: at low priority, a source on one connection, the widest first
--- http_config
log_format warm '$connection $http_x_priority $request_uri';
--- config
access_log logs/warm.log warm;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; image_transform on; }
--- scenario
origin(sub { $_->answer($_->path eq '/gone.png' ? (status => 404) : (body => tiny_picture())) });
put('list.txt', "\xef\xbb\xbf# mine\r\n/a b.png\r\n\r\n/c.png?v=2&w=5\r\n/gone.png\r\n");
my @replica = ('--base', 'https://www.example.test', '--replica', site());
my $run = coldgate(qw(prewarm list.txt --json --widths), '16,32', '--formats', 'avif,webp,jpeg', @replica);
is $run->summary(qw(sources variants warmed failed already_cached)), '4 sources=3 variants=18 warmed=12 failed=6 already_cached=0';
like $run->err, qr{gone.png\?w=32 at [\d.:]+ status 404};
is scalar(fetches()), 3;
await_active(0);
my @lines = map { [split] } grep { /c\.png/ } lines("$ENV{TEST_NGINX_SERVROOT}/logs/warm.log");
is join(' ', uniq map { "@$_[1, 2]" } @lines), 'low /c.png?v=2&w=32 low /c.png?v=2&w=16';
is scalar(uniq map { $_->[0] } @lines), 1;

my %browsers = (
    'image/avif,image/webp,image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5' => 'avif',
    'image/webp,image/avif,image/jxl,image/heic,image/heic-sequence,video/*;q=0.8,image/png,image/*;q=0.8' => 'avif',
    'image/webp,image/png,image/svg+xml,image/*;q=0.8,video/*;q=0.8,*/*;q=0.5' => 'webp',
    'image/png,image/*;q=0.8' => 'png',
);
for my $accept (sort keys %browsers) {
    my $client = get('/a%20b.png?w=16', Host => 'www.example.test', Accept => $accept);
    is $client->gate . ' ' . shape($client), "WARM $browsers{$accept} 16x12";
}

=== a thousand variants cost live traffic no refusal, though the gate has no room for both
--- zone: slots=2 queue=2 wait=15s
--- config
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; image_transform on;
    limit_cold zone=cold priority=$http_x_priority;
}
--- scenario
release(body => tiny_picture());
put('list.txt', join '', map { "/warm-$_.png\n" } 1 .. 100);
my $run = coldgate(qw(prewarm list.txt --json --concurrency 6 --tries 100 --max-wait 50ms --base), site(),
    '--widths', '8,16,24,32,40', '--formats', 'webp,jpeg');
my @live;
until ($run->has_ended) {
    # As many as the queue holds: whatever prewarm has there must make way.
    push @live, map { $_->done } map { ask('/live-' . rand() . '.png?w=20') } 1 .. 2;
}
is $run->summary(qw(warmed failed)), '0 warmed=1000 failed=0';
cmp_ok $run->json->{retries}, '>', 0, 'the gate was full';
is tally(status => @live), '200 x' . @live;
note scalar(@live) . ' live requests, and ' . $run->json->{retries} . ' refusals of prewarm';
is scalar(grep { $_->path =~ /warm/ } fetches()), 100;

=== Retry-After is kept, up to the cap, and a server that stays full is left alone
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
my @times;
origin(sub { push @times, Time::HiRes::time(); $_->answer(@times == 1 ? (status => 503, 'Retry-After' => 1) : ()) });
is coldgate('prewarm', '--json', site() . '/a')->summary(qw(warmed retries)), '0 warmed=1 retries=1';
cmp_ok $times[1] - $times[0], '>=', 1;

release(status => 429, 'Retry-After' => 3600);
my @command = (qw(prewarm --json -c 1 --tries 2 --max-wait 20ms), map { site() . "/full-$_" } 1 .. 10);
is coldgate(@command)->summary(qw(failed retries left)), '3 failed=3 retries=3 left=7';
release();
is coldgate(@command)->summary('warmed'), '0 warmed=10';

=== an interrupted or killed run carries on, and a finished one leaves nothing behind
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; }
--- scenario
my @command = (qw(prewarm --json -c 1), map { site() . "/$_" } 1 .. 9);
origin(sub { $_->answer unless $_->path =~ m{^/[37]$} && $_->{version} == 1 });
my $run = coldgate(@command);
my $fetch = await_held(1);
$run->signal('INT');
pause(0.1);
$fetch->answer;
is $run->summary(qw(warmed left)), '130 warmed=3 left=6';

$run = coldgate(@command);
await_held(1);
$run->signal('KILL');
$run->done;
is coldgate(@command)->summary(qw(resumed warmed)), '0 resumed=6 warmed=3';
is join('', map { $_->path } fetches()), '/1/2/3/4/5/6/7/7/8/9';
is coldgate(@command)->summary(qw(resumed warmed)), '0 resumed=0 warmed=9';

my $mine = put('mine.txt', "precious\n");
is coldgate(@command, '--state', $mine)->status . ' ' . join('', lines($mine)), "1 precious\n";

=== an index leads to gzipped sitemaps, and widths apply to their images alone
--- config
location / { alias $TEST_NGINX_FILES/; }
location /site/ { proxy_pass http://$TEST_NGINX_ORIGIN/; }
--- scenario
my ($site, $other) = (site(), "http://localhost:$ENV{TEST_NGINX_SERVER_PORT}");
put('sitemap.xml', '<sitemapindex>' . join('', map { "<sitemap><loc>$site/$_</loc></sitemap>" } qw(one.xml.gz sitemap.xml)) . '</sitemapindex>');
my @images = map { "<image:image><image:loc>$_</image:loc></image:image>" } "$site/site/7?v=1&amp;x=2", "$other/site/8";
gzip(\"<?xml version='1.0'?><urlset><url><loc>$site/site/page</loc>@images</url></urlset>", \my $packed);
put('one.xml.gz', $packed);
my $run = coldgate(qw(prewarm -c 1 --widths 9 --formats webp), "$site/sitemap.xml");
is $run->status . ' ' . join(' ', map { $_->path } fetches()), '0 /page /7?v=1&x=2&w=9';
like $run->err, qr{1 item at hosts that --host does not name, such as $other/site/8};
like coldgate(qw(prewarm --dry-run --host localhost), "$site/one.xml.gz")->out, qr{\A($other/site/8\t.*\n){2}\z};
is coldgate('prewarm', "$site/missing.xml")->status, 3;

=== nginx's own log is replayed, signed afresh, over TLS under the site's name
--- config
listen 127.0.0.1:$TEST_NGINX_SPARE ssl;
ssl_certificate $TEST_NGINX_SCRATCH/certificate.pem;
ssl_certificate_key $TEST_NGINX_SCRATCH/key.pem;
access_log logs/combined.log combined;
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache c; limit_cold zone=cold; image_transform on; image_signing_key 1 secret; }
--- scenario
release(body => tiny_picture());
my $signed = sub { my $query = "exp=$_[1]&w=$_[0]"; "/img/\xc3\xa9.png?$query&sig=" . signature('secret', "/img/\xc3\xa9.png\n$query") };
get($_) for $signed->(8, time + 60), '/img/unsigned.png', '/missing';
await_active(0);
my @command = ('prewarm', "$ENV{TEST_NGINX_SERVROOT}/logs/combined.log", qw(--json --location /img/ --widths 12 --formats jpeg --tries 1),
    qw(--base https://www.example.test --replica), "https://127.0.0.1:$ENV{TEST_NGINX_SPARE}");
my %trusting = (SSL_CERT_FILE => "$ENV{TEST_NGINX_SCRATCH}/certificate.pem", COLDGATE_SECRET => 'secret');
like coldgate(\%trusting, @command)->summary('error'), qr/^2 .* is signed/;
like coldgate(@command, qw(--secret secret))->summary('gave_up'), qr/^3 .*certificate/;
is coldgate(\%trusting, @command, '--sign')->summary(qw(variants warmed)), '0 variants=1 warmed=1';
await_active(0);
my ($expiry) = (access_log('w=12'))[-1] =~ /exp=(\d+)/;
cmp_ok $expiry, '>', time + 600, 'with a new expiry';
is get($signed->(12, $expiry), Host => 'www.example.test')->outcome, '200 WARM';
