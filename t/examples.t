# Every configuration in nginx-conf/, and the README's, with only paths and ports changed.
use strict;
use warnings;

use Coldgate;
use Test::More;

sub slurp { open my $file, '<', $_[0] or die "$_[0]: $!"; local $/; <$file> }

my ($readme) = slurp('README.md') =~ /```nginx\n.*?^http \{\n(.*?)^\}\n```/ms or die 'the README has no configuration';
$readme =~ s/server \{/upstream origin { server 127.0.0.1:9000; } server { listen 8080;/;
$readme =~ s/\bcold(?=[:;])/readme/g;
my %examples = (readme => $readme, map { m{([^/]+)\.conf$} => slurp($_) } glob 'nginx-conf/*.conf');
for my $name (keys %examples) {
    my $text = $examples{$name};
    $text =~ s{/var/cache/nginx/\w+}{$ENV{TEST_NGINX_SERVROOT}/example_cache};
    $text =~ s{127.0.0.1:9000}{$ENV{TEST_NGINX_ORIGIN}};
    $text =~ s{listen 8080}{listen 127.0.0.1:$ENV{TEST_NGINX_SPARE}};
    Coldgate::Rig::put("$Coldgate::Setup::SCRATCH/$name.conf", $text);
}
is join(' ', sort keys %examples), 'image-server images readme video', 'each example has a block below';
run_suite();

__DATA__

=== the README
--- http_config
include $TEST_NGINX_SCRATCH/readme.conf;
--- config
--- scenario
release(body => sample('landscape.jpg'));
my @request = ('/img/shoe.jpg?w=640', port => $ENV{TEST_NGINX_SPARE}, Accept => 'image/avif,image/webp');
is shape(get(@request)), 'avif 640x427' for 1, 2;
is join(' ', map { $_->path } fetches()), '/shoe.jpg';

=== images.conf
--- http_config
include $TEST_NGINX_SCRATCH/images.conf;
--- config
--- scenario
release(body => sample('landscape.jpg'));
is shape(get("/img/shoe.jpg?w=$_", port => $ENV{TEST_NGINX_SPARE})), "jpeg ${_}x" . $_ * 2 / 3 for 30, 60, 90, 120, 30;
is scalar(fetches()), 1;
get("/img/$_.jpg?w=30", port => $ENV{TEST_NGINX_SPARE}) for 1 .. 9;
cmp_ok connections(), '<=', 3, 'sources come over kept connections';

=== image-server.conf
--- http_config
include $TEST_NGINX_SCRATCH/image-server.conf;
--- config
--- scenario
origin(sub { $_->answer(body => $_->header('Accept') . $_->header('DPR'), Vary => 'Accept, DPR') });
my %expected = (
    'image/avif,image/webp,image/apng,*/*;q=0.8' => 'image/avif,image/webp,*/*',
    'image/webp,image/avif;q=0.9,image/png' => 'image/avif,image/webp,*/*',
    'image/avif;q=0,image/webp' => 'image/webp,*/*',
    'image/webp,*/*' => 'image/webp,*/*',
    'image/png,image/*;q=0.8' => '*/*',
);
for my $accept (sort keys %expected) {
    my $client = get('/a.jpg?w=9', port => $ENV{TEST_NGINX_SPARE}, Accept => $accept, DPR => 2, Authorization => 'x');
    is $client->body . ' ' . $client->header('Vary'), "$expected{$accept} Accept, DPR";
    await_active(0);
}
is scalar(fetches()), 3;

=== video.conf
--- http_config
include $TEST_NGINX_SCRATCH/video.conf;
--- config
--- scenario
my $file = pack 'N*', 1 .. 600_000;
origin(sub { $_->answer_range($_->path =~ /m3u8/ ? '#EXTM3U' : $file) });
my @port = (port => $ENV{TEST_NGINX_SPARE});
is scalar(grep { $_->body eq $file } crowd(8, '/1.ts', @port)), 8;
is scalar(fetches('/1.ts')), 3;
is tally(body => crowd(8, '/live.m3u8', @port)), '#EXTM3U x8';
is scalar(fetches('/live.m3u8')), 1;
