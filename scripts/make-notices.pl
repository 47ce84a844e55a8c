#!/usr/bin/env perl
# Usage: make-notices.pl [--debian]
# Prints the copyright file: the notices of every crate, and of the C code in it, that is linked into the module
# or the command. With --debian it refers to the system's copy of the Apache licence, as Debian's policy asks.
use strict;
use warnings;
use File::Basename qw(dirname);
use File::Find qw(find);
use JSON::PP qw(decode_json);
use List::Util qw(uniq);

my $debian = "@ARGV" eq '--debian';
die "Usage: $0 [--debian]\n" if @ARGV && !$debian;
chdir dirname(__FILE__) . '/..' or die "$!\n";

my $NOTICE = qr/^(?:licen[cs]e|unlicense|copying|copyright|notice|patents)(?:[-._].*)?$/i;
my $NOT_LINKED = qr/^(?:tests?|examples?|benches|fuzz|docs?)$/;
my $APACHE_END = qr/such warranty or additional liability\.(?:\s*END OF TERMS AND CONDITIONS)?/;
my $APACHE = qr/ *Apache License\s+Version 2\.0, January 2004.*?$APACHE_END/s;

sub output_of {
    open my $pipe, '-|', @_ or die "$_[0]: $!\n";
    my $text = do { local $/; <$pipe> };
    close $pipe or die "'@_' failed\n";
    return $text;
}

sub slurp {
    my ($path) = @_;
    open my $file, '<:raw', $path or die "$path: $!\n";
    my $text = do { local $/; <$file> };
    utf8::decode($text);
    return $text =~ s/\r//gr;
}

sub heading { return "\n" . '=' x 78 . "\n$_[0]\n" . '=' x 78 . "\n" }

# `cargo metadata` also lists what only tests, build scripts and macros use, so `cargo tree` picks from it.
sub linked_crates {
    my $tree = output_of(qw(cargo tree --locked --workspace --edges), 'normal,no-proc-macro', qw(--prefix none --color never));
    my %linked = map { /^(\S+) v(\S+)/ ? ("$1 $2" => 1) : () } split /\n/, $tree;
    my ($host) = output_of(qw(rustc -vV)) =~ /^host: (\S+)/m;
    my $metadata = decode_json(output_of(qw(cargo metadata --locked --format-version 1 --filter-platform), $host));
    my %ours = map { $_ => 1 } @{ $metadata->{workspace_members} };
    my @crates = grep { delete $linked{"$_->{name} $_->{version}"} && !$ours{ $_->{id} } } @{ $metadata->{packages} };
    die "cargo metadata lacks: @{[ keys %linked ]}\n" if %linked;
    return sort { $a->{name} cmp $b->{name} || $a->{version} cmp $b->{version} } @crates;
}

# The files of a crate, by their paths within it.
sub files_in {
    my ($dir) = @_;
    my @files;
    find(sub {
        return $File::Find::prune = 1 if -d && /$NOT_LINKED/;
        push @files, substr $File::Find::name, length($dir) + 1 if -f;
    }, $dir);
    return sort @files;
}

# C libraries name most of their holders at the top of each source file, and not in the licence.
sub holders_in {
    my @lines = map { substr(slurp($_), 0, 3000) =~ m{^[ \t/*;#@]*(Copyright\b.*\d{4}.*)}mg } @_;
    my %by_holder;
    for (@lines) {
        s{\s*(?:all rights reserved\.?)?\s*(?:\*/)?\s*$}{}i;
        my @years = /\b((?:19|20)\d\d)\b/g;
        my $holder = s/^Copyright|\(c\)|\x{a9}|\b(?:19|20)\d\d\b[-, ]*//gir =~ s/^[\s,]+|[\s,.]+$//gr;
        push @{ $by_holder{$holder} }, @years if length $holder && @years;
    }
    return map {
        my @years = sort @{ $by_holder{$_} };
        'Copyright ' . join('-', uniq @years[0, -1]) . " $_";
    } sort keys %by_holder;
}

my (%printed, $apache);

# A text is printed once, and referred to after that.
sub text_or_reference {
    my ($text, $label) = @_;
    if ($text =~ s/($APACHE)/[The Apache License 2.0: see the end of this file.]/) {
        $apache //= $1;
        # The appendix is a form to fill in. Only a holder's name in it is a notice.
        $text =~ s{\s*APPENDIX: How to apply.*?limitations under the License\.}
            {join "\n", '', grep { !/yyyy/ } $& =~ /^\s*(Copyright .*)/mg}se;
    }
    $text =~ s/\A\s*\n|\s+\z//g;
    return "$text\n" if length $text < 200;
    my $first = $printed{ $text =~ s/\s+//gr } //= $label;
    return $first eq $label ? "$text\n" : "[The same text as $first.]\n";
}

sub print_crate {
    my ($crate) = @_;
    my $dir = dirname($crate->{manifest_path});
    my $name = "$crate->{name} $crate->{version}";
    my @files = files_in($dir);
    my @notices = uniq grep({ (split m{/})[-1] =~ $NOTICE && !/\.(?:rs|[ch]|py|toml)$/ } @files), $crate->{license_file} // ();
    my $licence = $crate->{license} // '';
    die "$name states no licence\n" unless $licence || @notices;

    print heading($name);
    print "Source: $crate->{repository}\n" if $crate->{repository};
    print 'Authors: ', join(', ', map { s/\s*<.*//r } @{ $crate->{authors} }), "\n" if @{ $crate->{authors} };
    print "Licence: $licence\n" if $licence;
    print "The crate has no licence file for its own code, to which that licence's standard terms apply.\n"
        unless grep { !m{/} } @notices;
    # That licence asks for these words wherever binaries go.
    print "This software is based in part on the work of the Independent JPEG Group.\n" if $licence =~ /\bIJG\b/;
    if (my @holders = holders_in(map { "$dir/$_" } grep { /\.(?:[chS]|cc|asm|inc)$/ } @files)) {
        print "\nThe C and assembly sources in this crate are:\n", map { "  $_\n" } @holders;
    }
    print "\n--- $_\n\n", text_or_reference(slurp("$dir/$_"), "$_ of $name") for @notices;
}

binmode STDOUT, ':encoding(UTF-8)';
print "coldgate\n\n", slurp('LICENSE'), "\nThe module and the command also contain the software below, linked statically.\n";
print_crate($_) for linked_crates();
print heading('The Rust standard library'), <<'END';
Source: https://github.com/rust-lang/rust
Copyright The Rust Project Developers
Licence: MIT OR Apache-2.0, and Unicode-3.0 for its character tables
Its own notices are in COPYRIGHT-library.html, which comes with Rust and is installed with coldgate's documentation.
END
print heading('The Apache License 2.0'),
    $debian ? "On Debian systems its text is in /usr/share/common-licenses/Apache-2.0.\n" : "$apache\n";
close STDOUT or die "$!\n";
