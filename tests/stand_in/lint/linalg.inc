template void scale<float>(const MatrixArguments&);
template void mirror<float>(const MatrixArguments&);
template void find_nan<float>(const MatrixArguments&);
template void survey<float>(const MatrixArguments&);
template void judge_matrix<float>(const MatrixArguments&);
