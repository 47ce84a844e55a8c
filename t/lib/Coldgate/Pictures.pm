package Coldgate::Pictures;

# The project's sample pictures, and a reading of a result's header that owes nothing to the module.

use strict;
use warnings;

use Coldgate::Setup;
use Exporter qw(import);

our @EXPORT = qw(sample shape);

sub sample {
    my ($name) = @_;
    my $directory = "$Coldgate::Setup::SCRATCH/samples";
    -d $directory or `"$Coldgate::Setup::COMMAND" samples "$directory"`;
    open my $file, '<:raw', "$directory/$name" or die "no sample $name: $!";
    local $/;
    return scalar <$file>;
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
