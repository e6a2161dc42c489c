template void scan<formulas::SumScan<double>>(const ScanArguments&);
template void scan<formulas::ProductScan<formulas::ScannedComplex>>(const ScanArguments&);
template void move_by_index<>(const GatherArguments&);
template void accumulate_by_index<>(const GatherArguments&);
template void compact<>(const CompactArguments&);
template void code_gradient<>(const EncodingArguments&);
