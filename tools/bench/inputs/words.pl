# Work for a second interpreter: hashes, substitutions and sorting.
srand 1;
for (1 .. $ARGV[0]) {
	my %counts;
	my $text = join ' ', map { join '', map { chr(97 + rand 8) } 0 .. rand 6 } 1 .. 1000;
	$text =~ s/(\w)(\w)/$2$1/g;
	$counts{$_}++ for split ' ', $text;
	my @ranked = sort { $counts{$b} <=> $counts{$a} or $a cmp $b } keys %counts;
}
