# Progressive JPEGs as libjpeg writes them, with the scans that refine each coefficient bit by bit.
use strict;
use warnings;

use Coldgate;
run_suite();

__DATA__

=== leaving out scans does not show, at any quality or width
--- config
location / { root $TEST_NGINX_FILES; proxy_cache c; limit_cold zone=cold; image_transform files; }
--- scenario
my $original = put('original.png', convert(sample('landscape.jpg'), 'fmt=png'));
for my $quality (40, 85, 97) {
    for my $kind (qw(baseline progressive)) {
        my $flag = $kind eq 'progressive' ? '--interlace' : '';
        system("vips jpegsave $original $ENV{TEST_NGINX_FILES}/$kind-$quality.jpg -Q $quality $flag") == 0 or die 'vips failed';
    }
    for my $width (120, 330, 510, 690) {
        my ($whole, $thinned) = map { pixels(get("/$_-$quality.jpg?w=$width&fmt=png")->body) } qw(baseline progressive);
        my @places = map { [ $_ * 37 % $width, $_ * 53 % ($width * 2 / 3) ] } 1 .. 1000;
        my $error = sum0(map { abs(($whole->(@$_))[1] - ($thinned->(@$_))[1]) } @places) / @places;
        cmp_ok $error, '<', 1, "quality $quality, width $width";
    }
}
