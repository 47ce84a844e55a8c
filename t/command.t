# coldgate plan and coldgate sign: nginx accepts what they print.
use strict;
use warnings;

use Coldgate;
use Coldgate::Command;
run_suite();

__DATA__

=== plan measures each picture, and all that it prints passes nginx -t
--- config
--- scenario
put("pictures/deep/odd;\n}name.png", tiny_picture());
put('pictures/large.png', png(1500, 1000, sub { 90, 120, 200, 255 }));
put('pictures/notes.txt', 'not a picture');
my @command = (qw(plan pictures --cpus 4 --memory 1Gi --formats webp --options), 'w=1200&enlarge');
my $run = coldgate(@command);
is $run->status, 0;
like $run->out, qr/^limit_cold_zone zone=cold:\d+m slots=4 .*\nimage_threads 4;\nimage_memory 704m;\n\z/m;
like $run->err, qr/notes.txt/;
my $block = 'server { listen 127.0.0.1:' . $ENV{TEST_NGINX_SPARE} . '; location / { root .; proxy_cache c; limit_cold zone=cold; image_transform files; } }';
is join('|', Coldgate::Setup::check_config($run->out . "proxy_cache_path planned keys_zone=c:1m; $block")), '1|';

my $plan = coldgate(@command, qw(--json --fetch-time 1h))->json;
my ($large) = grep { $_->{file} =~ /large/ } @{ $plan->{measurements} };
is $large->{bytes_in}, -s "$ENV{TEST_NGINX_FILES}/pictures/large.png";
is $large->{bytes_out}, length coldgate(qw(transform pictures/large.png), 'w=1200&enlarge&fmt=webp')->out;
cmp_ok $large->{peak_memory}, '>', 1200 * 800, 'the result was in memory';
cmp_ok $large->{peak_memory}, '<=', $large->{reserved_memory};
is $plan->{slots}, int(704 * 2**20 / $plan->{p95_memory}), 'with a slow origin, memory is the limit';
is coldgate(qw(plan pictures/large.png --formats webp --memory 80m))->status, 4;

=== every dialect takes what sign makes, until it expires
--- config
proxy_cache c;
limit_cold zone=cold;
image_signing_key k secret;
location /img/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; }
location /keenpix/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect keenpix; }
location /_next/image { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect next; }
location /proxy/ { proxy_pass http://$TEST_NGINX_ORIGIN/; image_transform on; image_dialect imgproxy; image_signing_key k 736563:68656c:8; }
--- scenario
release(body => tiny_picture());
put('key', "\xef\xbb\xbfsecret\r\n");
for (
    ["/img/summer sale \xc3\xa9+.png?w=16&v=a+b", qw(--secret file:key)],
    [qw(/keenpix/a%20b.png?w=16&project=shop --dialect keenpix --location /keenpix/ --kid k --secret secret)],
    [qw(/_next/image?url=%2Fa.png&w=16&q=75 --dialect next --kid k --secret secret)],
    ['/proxy/insecure/w:16/plain/a b.png', qw(--dialect imgproxy --secret 736563:68656c:8)],
) {
    my @arguments = @$_;
    my $signed = sub { coldgate('sign', @arguments, @_)->out =~ s/\n//r };
    is shape(get($signed->())), 'png 16x12', $arguments[0];
    like get($signed->(qw(--expires 10m)))->header('Cache-Control'), qr/max-age=[56]\d\d$/;
    is get($signed->('--expires', '@' . (time - 60)))->status, 403;
}
my $site = site();
my $list = coldgate({ COLDGATE_SECRET => 'secret', stdin => "\xef\xbb\xbf$site/img/a.png?w=8\r\n\r\n# two\r\n/img/b.png?w=4&sig=old\r\n" }, qw(sign -));
is join(' ', map { shape(get(s/^\Q$site//r)) } split /\n/, $list->out), 'png 8x6 png 4x3';
