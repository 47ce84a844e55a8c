package Coldgate::Pictures;

# The project's sample pictures, and a reading of a result's header that owes nothing to the module.

use strict;
use warnings;

use Coldgate::Setup;
use Compress::Zlib qw(compress crc32);
use Exporter qw(import);

our @EXPORT = qw(sample shape png convert pixels);

sub sample {
    my ($name) = @_;
    my $directory = "$Coldgate::Setup::SCRATCH/samples";
    -d $directory or `"$Coldgate::Setup::COMMAND" samples "$directory"`;
    open my $file, '<:raw', "$directory/$name" or die "no sample $name: $!";
    local $/;
    return scalar <$file>;
}

# An RGBA PNG whose pixels are what `$paint` returns for each x and y, with any other chunks before them.
sub png {
    my ($width, $height, $paint, @chunks) = @_;
    my $rows = join '', map { my $y = $_; pack 'x C*', map { $paint->($_, $y) } 0 .. $width - 1 } 0 .. $height - 1;
    my @all = (pack('a4 NN C5', 'IHDR', $width, $height, 8, 6, 0, 0, 0), @chunks, 'IDAT' . compress($rows), 'IEND');
    return join '', "\x89PNG\r\n\x1a\n", map { pack 'N a* N', length($_) - 4, $_, crc32($_) } @all;
}

# Runs a file through the command.
sub convert {
    my ($bytes, $query) = @_;
    my $path = "$Coldgate::Setup::SCRATCH/to-convert";
    open my $file, '>:raw', $path or die $!;
    print $file $bytes;
    close $file;
    return scalar `"$Coldgate::Setup::COMMAND" transform "$path" '$query' -o - 2>/dev/null`;
}

# A function from x and y to a picture's red, green, blue and alpha there, as Debian's libvips shows it in sRGB.
sub pixels {
    my ($bytes) = @_;
    my $path = "$Coldgate::Setup::SCRATCH/to-show";
    open my $file, '>:raw', $path or die $!;
    print $file $bytes;
    close $file;
    # icc_transform takes no grey.
    system("vips colourspace $path $path.rgb.v srgb") == 0 or die 'vips failed';
    system("vips icc_transform $path.rgb.v $path.v srgb --embedded --input-profile srgb && vips rawsave $path.v $path.raw") == 0 or die 'vips failed';
    my ($width, $bands) = map { 0 + `vipsheader -f $_ $path.v` } qw(width bands);
    open $file, '<:raw', "$path.raw" or die $!;
    my $raw = do { local $/; <$file> };
    return sub { (unpack('C*', substr $raw, ($_[1] * $width + $_[0]) * $bands, $bands), 255)[0 .. 3] };
}

# A response's format and size, as in "webp 300x200", provided that its Content-Type agrees.
sub shape {
    my ($client) = @_;
    return 'status ' . $client->status if $client->status ne 200;
    my ($format, @size) = describe($client->body);
    return 'mislabelled' if $client->header('Content-Type') ne "image/$format";
    return "$format " . join 'x', @size;
}

sub describe {
    local ($_) = @_;
    return ('png', unpack 'x16 NN', $_) if /\A\x89PNG/;
    return ('gif', unpack 'x6 vv', $_) if /\AGIF8/;
    return ('avif', unpack 'NN', $1) if /\A....ftypavif.*?ispe....(.{8})/s;
    return ('webp', map { $_ & 0x3fff } unpack 'x26 vv', $_) if /\ARIFF....WEBPVP8 /s;
    return ('webp', map { 1 + unpack 'V', "$_\0" } unpack 'x24 a3a3', $_) if /\ARIFF....WEBPVP8X/s;
    for (my $at = 2; /\A\xff\xd8/ && $at < length;) {
        my ($marker, $length, $height, $width) = unpack "x$at xC n x nn", $_;
        return ('jpeg', $width, $height) if $marker >= 0xc0 && $marker <= 0xc2;
        $at += 2 + $length;
    }
    return 'unknown';
}

1;
