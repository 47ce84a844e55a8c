# coldgate load. Objectives are far beyond any machine's need, so that only counts decide.
use strict;
use warnings;

use Coldgate;
use Coldgate::Command;

our @QUICK = qw(--json --step-time 0 --objective 1m --hit-objective 1m --format webp --burst 10);
run_suite();

__DATA__

=== its keys are cold and are transforms, where widths are rounded, parameters dropped or URLs signed
--- zone: slots=4 queue=20
--- config
proxy_cache c;
limit_cold zone=cold;
location /files/ { alias $TEST_NGINX_FILES/; image_transform files; image_widths 32; }
location /strict/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_widths 32; image_params w; }
location /signed/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_source_params none; image_signing_key 1 secret; }
location /proxy/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect imgproxy; }
location /keenpix/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect keenpix; }
location /_next/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect next; }
location /plain/ { proxy_pass http://$TEST_NGINX_ORIGIN/; }
--- scenario
release(body => tiny_picture());
put('a.png', tiny_picture());
for (
    [qw(crop /files/a.png?w=20)], [qw(parameter /strict/a.png?w=20)], [qw(crop /signed/a.png?w=20 --secret secret)],
    [qw(crop /proxy/_/w:20/plain/a.png --dialect imgproxy)], [qw(crop /keenpix/a.png?w=20 --dialect keenpix)],
    [qw(parameter /_next/image?url=%2Fa.png&w=32&q=75 --dialect next)], [qw(parameter /plain/a)],
) {
    my ($way, $path, @more) = @$_;
    my $run = coldgate('load', site() . $path, @main::QUICK, qw(--max-concurrency 2), @more);
    my $report = $run->json;
    is $run->summary('highest_step'), '0 highest_step=2', $path;
    like $report->{fixtures}[0]{cold_keys}, qr/^by a $way/;
    is join(' ', map { "$_->{cold}{count}/$_->{not_cold}" } @{ $report->{steps} }), '2/0 4/0';
    is "@{ $report->{burst} }{qw(made refused failed distinct_bodies)}", '1 0 0 1';
}

=== the report holds no secret of a URL
--- config
proxy_cache c;
limit_cold zone=cold;
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache_key $uri; }
location /moved { return 302 /login?token=s3cret; }
--- scenario
my $page = "$ENV{TEST_NGINX_SCRATCH}/report.html";
for (['/a?w=20&token=s3cret&s3cret'], ['/b%3Fkey=s3cret?w=20'], [qw(/s3cret/w:20/plain/c.png --dialect imgproxy)]) {
    my ($path, @more) = @$_;
    my $run = coldgate('load', site() . $path, @main::QUICK, qw(--max-concurrency 1 -o), $page, @more);
    like $run->json->{fixtures}[0]{url}, qr/w[=:]20/;
    my $html = do { local (@ARGV, $/) = $page; <> };
    like $html, qr/w[=:]20/;
    unlike $run->out . $html, qr/s3cret/;
}
like coldgate('load', site() . '/moved?token=s3cret', @main::QUICK)->out, qr/^(?!.*s3cret).*status 302/s;

=== it says when it cannot make cold keys, and then takes a list
--- config
proxy_cache c;
limit_cold zone=cold;
location /locked/ { alias $TEST_NGINX_FILES/; image_transform files; image_options w=20; }
location /keyed/ { proxy_pass http://$TEST_NGINX_ORIGIN/; proxy_cache_key $uri; }
--- scenario
put("$_.png", tiny_picture()) for 0 .. 12;
for my $path ('/locked/0.png', '/keyed/a', '/locked/0.png?sig=' . signature('secret', '')) {
    my $run = coldgate('load', site() . $path, @main::QUICK);
    like $run->summary('stopped_because'), qr/^4 .*--cold-list/;
    like $run->json->{notes}[0], $path =~ /sig/ ? qr/it is signed/ : qr/comes from the cache/;
}
put('cold.txt', join '', map { "/locked/$_.png\n" } 1 .. 10);
my @command = ('load', site() . '/locked/0.png', @main::QUICK, qw(--cold-list cold.txt));
is coldgate(@command)->summary(qw(highest_step stopped_because)), '0 highest_step=2 stopped_because=the list had no more keys';
like coldgate(@command)->summary('stopped_because'), qr/^4 .*were not cold/;
is coldgate('load', site() . '/locked/missing.png', @main::QUICK)->status, 3;

=== it stops at the first refusal, and spares a failing server the burst
--- zone: slots=2 queue=1
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold; }
location = /metrics { return 404; }
--- scenario
# Eleven fetches come before the step of four: the URL, three trials, one alone, and steps of two and four keys.
origin(sub { $_->answer if fetches() <= 11 });
my $run = coldgate('load', site() . '/a', @main::QUICK);
until_true('a refusal', sub { access_log('REJECTED') || $run->has_ended });
release();
like $run->summary(qw(highest_step stopped_because)), qr/^0 highest_step=2 stopped_because=at 4, a request got status 503 Origin/;
is scalar(@{ $run->json->{steps} }), 3;
cmp_ok scalar(access_log('REJECTED')), '<=', 4;

my $before = fetches();
origin(sub { $_->answer(fetches() > $before + 7 ? (status => 500) : ()) });
$run = coldgate('load', site() . '/b', @main::QUICK);
is $run->summary(qw(highest_step burst)), '0 highest_step=1 burst=null';

=== with no header to go by, the metrics prove the work and give the slots, which it does not exceed
--- zone: slots=2 queue=1
--- config
location = /metrics { cold_metrics; }
location / {
    proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; limit_cold zone=cold;
    add_header X-Quiet yes;
}
location /img/ { alias $TEST_NGINX_FILES/; proxy_cache c; limit_cold zone=cold; image_transform files; add_header X-Quiet yes; }
--- scenario
put('a.png', tiny_picture());
for (['/a', qr/the metrics count/], ['/img/a.png?w=9', qr/crop/]) {
    my ($path, $way) = @$_;
    my $run = coldgate('load', site() . $path, @main::QUICK);
    my $report = $run->json;
    like $run->summary(qw(highest_step stopped_because)), qr/^0 highest_step=2 .*the gate has 2 slots/;
    like $report->{fixtures}[0]{cold_keys}, $way;
    is "@{ $report->{burst} }{qw(made evidence)}", '1 metrics';
    like $report->{build}{module}[0], qr/^\d+\.\d+/;
}
is scalar(access_log('REJECTED')), 0;
is coldgate('load', site() . '/a', qw(--metrics /b))->status, 3;

=== replicas with caches of their own duplicate work, and those behind a shield do not
--- http_config
proxy_cache_path $TEST_NGINX_SERVROOT/other_cache keys_zone=other:1m;
server {
    listen 127.0.0.1:$TEST_NGINX_SPARE;
    proxy_cache other;
    limit_cold zone=cold;
    add_header X-Gate $limit_cold_status;
    location /apart/ { alias $TEST_NGINX_FILES/; image_transform files; }
    location /shielded/ { proxy_pass http://127.0.0.1:$TEST_NGINX_SERVER_PORT; proxy_cache off; limit_cold off; }
}
--- zone: slots=8 queue=20
--- config
proxy_cache c;
limit_cold zone=cold;
location /apart/ { alias $TEST_NGINX_FILES/; image_transform files; }
location /shielded/ { alias $TEST_NGINX_FILES/; image_transform files; }
--- scenario
put('a.png', tiny_picture());
my @replicas = map { ('--replica', "127.0.0.1:$ENV{$_}") } qw(TEST_NGINX_SERVER_PORT TEST_NGINX_SPARE);
for (['apart', '4 8 4 headers', 2], ['shielded', '4 4 0 headers', 1]) {
    my ($place, $wanted, $in_burst) = @$_;
    my $report = coldgate('load', site() . "/$place/a.png?w=20", @main::QUICK, qw(--max-concurrency 1), @replicas)->json;
    is "@{ $report->{duplication} }{qw(keys made duplicated evidence)}", $wanted, $place;
    is $report->{burst}{made}, $in_burst;
}

=== in Chromium the report has its charts, and a server's words stay text
--- config
location / { proxy_pass http://$TEST_NGINX_ORIGIN; proxy_cache c; proxy_pass_header Server; limit_cold zone=cold; }
--- scenario
release(Server => '<img src=x id=smuggled>', 'Content-Type' => '</td><script id=smuggled>');
is coldgate('load', site() . '/a&lt;', @main::QUICK, qw(--max-concurrency 2 --report report.html))->status, 0;
my $page = `chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=$ENV{TEST_NGINX_SCRATCH}/chromium --dump-dom file://$ENV{TEST_NGINX_FILES}/report.html 2>/dev/null`;
like $page, qr/was 2 at once/;
cmp_ok scalar(() = $page =~ /<polyline points="\d/g), '>=', 4;
like $page, qr{<dd>&lt;img src=x id=smuggled&gt;</dd>};
like $page, qr{/a&amp;lt;};
unlike $page, qr/<(img|script|link)/;
