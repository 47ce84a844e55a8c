# Pictures that other image servers get wrong, as an independent decoder shows them.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== every EXIF orientation comes out upright, with or without a size, and cannot be turned twice
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
for my $tag (1 .. 8) {
    my ($width, $height) = $tag < 5 ? (600, 400) : (400, 600);
    # Red where the upright picture's top left corner is stored.
    my ($right, $bottom) = map { scalar $tag =~ $_ } qr/[2378]/, qr/[3467]/;
    my $paint = sub { ($_[0] >= $width / 2) == $right && ($_[1] >= $height / 2) == $bottom ? (255, 0, 0, 255) : (0, 0, 255, 255) };
    my $exif = "Exif\0\0MM\0*" . pack 'N n nnN nn N', 8, 1, 0x112, 3, 1, $tag, 0, 0;
    put("$tag.jpg", convert(png($width, $height, $paint), 'fmt=jpeg') =~ s/\A..\K/pack 'nn a*', 0xffe1, 2 + length $exif, $exif/ser);
    for (['?w=300', 300, 200], ['', 600, 400]) {
        my ($query, $across, $down) = @$_;
        my $client = get("/$tag.jpg$query");
        my $at = pixels($client->body);
        my $reds = join '', map { ($at->($across * $_->[0] / 4, $down * $_->[1] / 4))[0] > 200 ? 'R' : '-' } [1, 1], [3, 1], [1, 3], [3, 3];
        is shape($client) . " $reds" . ($client->body =~ /Exif/ ? ' tagged' : ''), "jpeg ${across}x$down R---", "$tag.jpg$query";
    }
}

=== a wide-gamut picture keeps its colours in every format
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
my @colour = (200, 60, 40);
my $plain = put('plain.png', png(800, 600, sub { @colour, 255 }));
system("vips icc_transform $plain '$ENV{TEST_NGINX_FILES}/p3.jpg[Q=95]' p3 --input-profile srgb") == 0 or die 'vips failed';
my $off = sub { my @found = pixels($_[0])->(200, 150); max(map { abs($found[$_] - $colour[$_]) } 0 .. 2) };
cmp_ok $off->(join('', lines("$ENV{TEST_NGINX_FILES}/p3.jpg")) =~ s/ICC_PROFILE/NOT_PROFILE/r), '>', 10, 'the profile matters';
cmp_ok $off->(get("/p3.jpg?w=400&fmt=$_")->body), '<=', 4, $_ for qw(jpeg webp avif png gif);

=== transparency stays, or goes on white or the background, with no fringe
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
put('disc.png', png(400, 400, sub { ($_[0] - 200)**2 + ($_[1] - 200)**2 < 150**2 ? (255, 255, 255, 255) : (0, 0, 0, 0) }));
for (['', '0'], ['&fmt=jpeg', '1111'], ['&fmt=jpeg&bg=%23ff0000', '1001']) {
    my ($query, $corner) = @$_;
    my $at = pixels(get("/disc.png?w=100$query", Accept => '*/*')->body);
    like join('', map { $_ > 240 ? 1 : $_ < 15 ? 0 : '?' } $at->(2, 2)), qr/$corner$/, "the corner of $query";
    my @visible = grep { $_->[3] > 0 } map { [$at->($_, $_)] } 0 .. 99;
    cmp_ok min(map { $_->[0] } @visible), '>', 215, "the edge of $query";
}

=== an animation stays one, and is no strip
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
my $strip = put('strip.png', png(240, 720, sub { my $frame = int $_[1] / 240; (map { $_ == $frame ? 255 : 0 } 0 .. 2), 255 }));
system("vips gifsave $strip $ENV{TEST_NGINX_FILES}/moving.gif --page-height 240") == 0 or die 'vips failed';
for (['image/avif,image/webp', 'webp'], ['image/avif', 'gif'], ['*/*', 'gif']) {
    my ($accept, $format) = @$_;
    my $client = get('/moving.gif?w=120&animated=1', Accept => $accept);
    my $path = put('result', $client->body);
    is shape($client) . ' ' . `vipsheader -f n-pages $path`, "$format 120x120 3\n", $accept;
}
is shape(get('/moving.gif?w=120&animated=0', Accept => 'image/avif')), 'avif 120x120';

=== a watermark is in the picture and in the key
--- config
root $TEST_NGINX_FILES;
proxy_cache c;
limit_cold zone=cold;
location / { image_transform files; image_watermark off; }
--- scenario
put('white.png', png(200, 200, sub { 255, 255, 255, 255 }));
my $mark = put('mark.png', png(100, 100, sub { 0, 0, 0, 255 }));
my $greys = sub { my $at = pixels(get('/white.png?w=100')->body); join ' ', map { int(($at->($_, $_))[0] / 64) } 2, 10, 90 };
is $greys->(), '3 3 3';
reload(sub { s/image_watermark off/image_watermark $mark position=northwest opacity=0.6 scale=30% margin=5/ });
is $greys->(), '3 1 3';
