template void draw<float>(const RandomArguments&);
template void draw<double>(const RandomArguments&);
template void sample(const RandomArguments&);
