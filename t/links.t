# Every link within the manual leads to a file, and to a heading if it names one.
use strict;
use warnings;

use File::Basename qw(dirname);
use Test::More;

sub prose { open my $file, '<', $_[0] or die "$_[0]: $!"; local $/; <$file> =~ s/^```.*?^```$//msgr }

# As GitHub makes them: a repeated one gets a number.
sub anchors {
    my %seen;
    return map { $seen{$_}++ ? "$_-" . ($seen{$_} - 1) : $_ } map { lc s/[^\w -]//gr =~ tr/ /-/r } prose($_[0]) =~ /^#+ (.*)/mg;
}

for my $page (glob '*.md docs/*.md') {
    my @broken = grep {
        my ($name, $anchor) = split /#/;
        my $path = length $name ? dirname($page) . "/$name" : $page;
        !-e $path || defined $anchor && !grep { $_ eq $anchor } anchors($path);
    } grep { !/^https?:/ } prose($page) =~ /\]\(([^)\s]+)\)/g;
    is "@broken", '', $page;
}
done_testing;
