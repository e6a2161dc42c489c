#pragma once

// A signature says what a routine takes, reads and writes, in argument order, for every type and for both
// Fortran and CBLAS. A chain runs from left to right, so a link may use sizes that an earlier one took.

#include <algorithm>

#include "call.hpp"

namespace opx::preload::signatures {

using enum Argument;
using enum Storage;
using namespace reach;

inline Shape strided(Index length) { return {length, 1, vector}; }
inline Shape contiguous(Index length) { return {length, 1, list}; }

/// The sizes are those of op(A).
inline Shape general(Index rows, Index columns, char op = 'N') {
  return op == 'N' ? Shape{rows, columns} : Shape{columns, rows}.transposed_if(true);
}

inline Shape triangle(const Call& c, Index order, Storage storage = full) {
  const Index width = storage == band ? c.k : Shape::unbounded;
  return {order, order, storage, c.upper ? 0 : width, c.upper ? width : 0, c.unit};
}

inline Shape triangle_op(const Call& c, Index order, Storage storage = full) {
  return triangle(c, order, storage).transposed_if(c.trans != 'N');
}

// Level 1. Copies never panic.

inline void copy(Call& c) {
  c.take({n}).reads("x", strided(c.n)).writes("y", strided(c.n)).unchecked_if(true);
}
inline void swap(Call& c) { copy(c); }
inline void amax(Call& c) { c.take({n}).reads("x", strided(c.n)); }
inline void norm(Call& c) { c.take({n}).reads("x", strided(c.n)).returns(real_of(c.routine.type)); }

inline void axpy(Call& c) {
  c.take({n, alpha})
      .reads("x", strided(c.n), element)
      .updates("y", strided(c.n))
      .flops(flops::per_element<2>);
}

inline void scale(Call& c, Argument factor) {
  c.take({n, factor}).replaces("x", strided(c.n), element).flops(flops::per_element<1>);
  c.unchecked_if(c.operands().back().region.stride <= 0);
}
inline void scal(Call& c) { scale(c, alpha); }
inline void real_scal(Call& c) { scale(c, real_alpha); }

inline void dot_of(Call& c, Type result) {
  c.reads("x", strided(c.n)).reads("y", strided(c.n)).returns(result).flops(flops::per_element<2>);
}
inline void dot(Call& c) { dot_of(c.take({n}), c.routine.type); }
inline void dsdot(Call& c) { dot_of(c.take({n}), Type::d); }
inline void sdsdot(Call& c) { dot_of(c.take({n}).real_scalar("sb"), Type::s); }

inline Call& rotates(Call& c) {
  return c.take({n})
      .replaces("x", strided(c.n), element)
      .replaces("y", strided(c.n), element)
      .flops(flops::per_element<6>);
}
inline void rot(Call& c) { rotates(c).real_scalar("c").real_scalar("s"); }

inline void rotm(Call& c) {
  const Type type = c.routine.type;
  const auto* const param = static_cast<const std::byte*>(rotates(c).pointer());
  if (!c.is_checked()) return;
  // The first entry says which of the other four count.
  const auto flag_is = [&](double flag) {
    return (type == Type::s ? *reinterpret_cast<const float*>(param)
                            : *reinterpret_cast<const double*>(param)) == flag;
  };
  const Region used{param + (flag_is(0) ? 2 : 1) * size_of(type), type, contiguous(flag_is(-1) ? 4 : 2),
                    flag_is(1) ? 3 : 1};
  c.unchecked_if(flag_is(-2)).add({.name = "param", .region = used, .reach = all, .is_scalar = true});
}

inline void rotg(Call& c) {
  c.replaces("a", contiguous(1));
  is_complex(c.routine.type) ? c.reads("b", contiguous(1)) : c.replaces("b", contiguous(1));
  c.writes("c", contiguous(1)).real().writes("s", contiguous(1));
}

inline void rotmg(Call& c) {
  c.replaces("d1", contiguous(1))
      .replaces("d2", contiguous(1))
      .replaces("x1", contiguous(1))
      .real_scalar("y1");
}

// Level 2.

inline Call& times_vector(Call& c, const Shape& a, unsigned reach_of_a) {
  const Index inner = a.flipped ? a.rows : a.columns;
  const Index outer = a.flipped ? a.columns : a.rows;
  c.take({alpha}).reads("a", a, reach_of_a).reads("x", strided(inner));
  return c.take({beta}).updates("y", strided(outer));
}

inline void gemv(Call& c) {
  c.take({layout, trans, m, n});
  times_vector(c, general(c.m, c.n).transposed_if(c.trans != 'N'), row_i).flops(flops::gemv);
}

inline void gbmv(Call& c) {
  c.take({layout, trans, m, n, kl, ku});
  const Shape a{c.m, c.n, band, c.kl, c.ku};
  times_vector(c, a.transposed_if(c.trans != 'N'), row_i).flops(2 * a.size());
}

inline void symmetric_times_vector(Call& c, Storage storage) {
  const Shape a = triangle(c, c.n, storage);
  times_vector(c, a, row_i | row_j);
  storage == band ? c.flops(4 * a.size() - 2 * c.n) : c.flops(flops::symv);
}
inline void symv(Call& c) { symmetric_times_vector(c.take({layout, uplo, n}), full); }
inline void sbmv(Call& c) { symmetric_times_vector(c.take({layout, uplo, n, k}), band); }
inline void spmv(Call& c) { symmetric_times_vector(c.take({layout, uplo, n}), packed); }

inline void triangular_on_vector(Call& c, Storage storage, unsigned reach_of_a) {
  c.take({layout, uplo, trans, diag, n});
  if (storage == band) c.take({k});
  const Shape a = triangle_op(c, c.n, storage);
  c.reads("a", a, reach_of_a).replaces("x", strided(c.n));
  storage == band ? c.flops(2 * a.size()) : c.flops(flops::trsv);
}
inline void trmv(Call& c) { triangular_on_vector(c, full, row_i); }
inline void tbmv(Call& c) { triangular_on_vector(c, band, row_i); }
inline void tpmv(Call& c) { triangular_on_vector(c, packed, row_i); }
inline void trsv(Call& c) { triangular_on_vector(c, full, all); }
inline void tbsv(Call& c) { triangular_on_vector(c, band, all); }
inline void tpsv(Call& c) { triangular_on_vector(c, packed, all); }

inline void ger(Call& c) {
  c.take({layout, m, n, alpha}).reads("x", strided(c.m), row_i).reads("y", strided(c.n), column_i);
  c.updates("a", general(c.m, c.n)).flops(flops::gemv);
}

inline void vector_update(Call& c, Storage storage, Index rank) {
  c.take({layout, uplo, n, rank == 1 ? real_alpha : alpha}).reads("x", strided(c.n), row_i | column_i);
  if (rank == 2) c.reads("y", strided(c.n), row_i | column_i);
  c.updates("a", triangle(c, c.n, storage)).flops(rank * c.n * (c.n + 1));
}
inline void syr(Call& c) { vector_update(c, full, 1); }
inline void spr(Call& c) { vector_update(c, packed, 1); }
inline void syr2(Call& c) { vector_update(c, full, 2); }
inline void spr2(Call& c) { vector_update(c, packed, 2); }

// Level 3.

inline void gemm(Call& c) {
  c.take({layout, trans, trans_b, m, n, k, alpha}).reads("a", general(c.m, c.k, c.trans), row_i);
  c.reads("b", general(c.k, c.n, c.trans_b), column_j);
  c.take({beta}).updates("c", general(c.m, c.n)).flops(flops::gemm);
}

inline void symm(Call& c) {
  c.take({layout, side, uplo, m, n, alpha});
  const Index order = c.left ? c.m : c.n;
  c.reads("a", triangle(c, order), c.left ? row_i | row_j : column_i | column_j);
  c.reads("b", general(c.m, c.n), c.left ? column_j : row_i);
  c.take({beta}).updates("c", general(c.m, c.n)).flops(flops::symm);
}

inline void matrix_update(Call& c, Index terms, bool hermitian) {
  c.take({layout, uplo, trans, n, k, hermitian && terms == 1 ? real_alpha : alpha});
  c.require(!is_complex(c.routine.type) || c.trans != (hermitian ? 'T' : 'C'));
  c.reads("a", general(c.n, c.k, c.trans), row_i | column_i);
  if (terms == 2) c.reads("b", general(c.n, c.k, c.trans), row_i | column_i);
  c.take({hermitian ? real_beta : beta})
      .updates("c", triangle(c, c.n))
      .flops(terms == 1 ? flops::syrk : flops::syr2k);
}
inline void syrk(Call& c) { matrix_update(c, 1, false); }
inline void herk(Call& c) { matrix_update(c, 1, true); }
inline void syr2k(Call& c) { matrix_update(c, 2, false); }
inline void her2k(Call& c) { matrix_update(c, 2, true); }

inline void triangular_on_matrix(Call& c, bool solves) {
  c.take({layout, side, uplo, trans, diag, m, n, alpha});
  const Index order = c.left ? c.m : c.n;
  c.reads("a", triangle_op(c, order), solves ? all : c.left ? row_i : column_j);
  c.replaces("b", general(c.m, c.n), c.left ? column_j : row_i).flops(flops::trsm);
}
inline void trmm(Call& c) { triangular_on_matrix(c, false); }
inline void trsm(Call& c) { triangular_on_matrix(c, true); }

// LAPACK. Flops are the leading terms. The routines that iterate have no such count.

inline Index cube(const Call& c) { return c.n * c.n * c.n; }
inline Index shorter(const Call& c) { return std::min(c.m, c.n); }
inline Index lu_flops(const Call& c) { return flop_count(flops::getrf, c.m, c.n); }

inline void solves(Call& c, Index flops_of_factors, Index triangles = 2) {
  c.replaces("b", general(c.n, c.k), column_j | only_itself).take({info});
  c.flops(flops_of_factors + triangles * flop_count(flops::trsm, c.n, c.k));
}

inline void potrf(Call& c) {
  c.take({uplo, n}).replaces("a", triangle(c, c.n)).take({info}).flops(flops::potrf);
}
inline void potrs(Call& c) { solves(c.take({uplo, n, nrhs}).reads("a", triangle(c, c.n)), 0); }

inline void potri(Call& c) {
  potrf(c);
  c.flops(2 * cube(c) / 3);
}

inline void posv(Call& c) {
  c.take({uplo, n, nrhs}).replaces("a", triangle(c, c.n));
  solves(c, flop_count(flops::potrf, c.n, c.n));
}

inline void getrf(Call& c) {
  c.take({m, n}).replaces("a", general(c.m, c.n)).take({other, info}).flops(flops::getrf);
}

inline void getrs(Call& c) {
  solves(c.take({trans, n, nrhs}).reads("a", general(c.n, c.n)).take({other}), 0);
}

inline void getri(Call& c) {
  c.take({n}).replaces("a", general(c.n, c.n)).take({other, work, lwork, info}).flops(4 * cube(c) / 3);
}

inline void gesv(Call& c) {
  c.take({n, nrhs}).replaces("a", general(c.n, c.n)).take({other});
  solves(c, flop_count(flops::getrf, c.n, c.n));
}

inline void pstrf(Call& c) {
  c.take({uplo, n})
      .replaces("a", triangle(c, c.n))
      .take({other, other, other, work, info})
      .flops(flops::potrf);
}

inline void sytrf(Call& c) {
  c.take({uplo, n}).replaces("a", triangle(c, c.n)).take({other, work, lwork, info}).flops(flops::potrf);
}

inline void sytrs(Call& c) { solves(c.take({uplo, n, nrhs}).reads("a", triangle(c, c.n)).take({other}), 0); }

inline void sysv(Call& c) {
  c.take({uplo, n, nrhs}).replaces("a", triangle(c, c.n)).take({other});
  c.replaces("b", general(c.n, c.k), column_j | only_itself).take({work, lwork, info});
  c.flops(cube(c) / 3 + 2 * c.n * c.n * c.k);
}

inline void gtsv(Call& c) {
  const Shape beside = contiguous(std::max<Index>(c.take({n, nrhs}).n - 1, 0));
  c.destroys("dl", beside).destroys("d", contiguous(c.n)).destroys("du", beside);
  solves(c, c.n * (3 + 5 * c.k), 0);
}

// These estimate a condition number, for which 0 and NaN are answers.
inline void gecon(Call& c) { c.take({other, n}).reads("a", general(c.n, c.n)); }
inline void pocon(Call& c) { c.take({uplo, n}).reads("a", triangle(c, c.n)); }
inline void trcon(Call& c) { c.take({other, uplo, diag, n}).reads("a", triangle(c, c.n)); }

inline void trtri(Call& c) {
  c.take({uplo, diag, n}).replaces("a", triangle(c, c.n)).take({info}).flops(flops::potrf);
}

inline void trtrs(Call& c) {
  solves(c.take({uplo, trans, diag, n, nrhs}).reads("a", triangle(c, c.n)), 0, 1);
}

inline void geqrf(Call& c) {
  c.take({m, n}).replaces("a", general(c.m, c.n)).writes("tau", contiguous(shorter(c)));
  c.take({work, lwork, info}).flops(2 * lu_flops(c));
}

inline void orgqr(Call& c) {
  c.take({m, n, k}).require(c.k <= c.n && c.n <= c.m);
  c.destroys("a", {.rows = c.m, .columns = c.k, .above = 0, .skips_diagonal = true});
  c.rewrites("a", general(c.m, c.n)).reads("tau", contiguous(c.k)).take({work, lwork, info});
  c.flops(4 * c.m * c.n * c.k - 2 * (c.m + c.n) * c.k * c.k + 4 * c.k * c.k * c.k / 3);
}

inline void geqp3(Call& c) {
  c.take({m, n}).replaces("a", general(c.m, c.n)).take({other}).writes("tau", contiguous(shorter(c)));
  c.take({work, lwork, rwork, info}).flops(2 * lu_flops(c));
}

inline void ormqr(Call& c) {
  c.take({side});
  c.trans = c.letter(is_complex(c.routine.type) ? "NC" : "NT");
  const Index order = c.take({m, n, k}).left ? c.m : c.n;
  c.require(c.k <= order).reads("a", {.rows = order, .columns = c.k, .above = 0, .skips_diagonal = true});
  c.reads("tau", contiguous(c.k)).replaces("c", general(c.m, c.n), c.left ? column_j : row_i);
  c.take({work, lwork, info}).flops(2 * c.k * (2 * order - c.k) * (c.left ? c.n : c.m));
}

inline void gels(Call& c) {
  c.trans = c.letter(is_complex(c.routine.type) ? "NC" : "NT");
  c.take({m, n, nrhs}).replaces("a", general(c.m, c.n));
  c.destroys("b", general(c.trans == 'N' ? c.m : c.n, c.k), column_j | only_itself);
  c.rewrites("b", general(std::max(c.m, c.n), c.k)).take({work, lwork, info});
  c.flops(2 * lu_flops(c) + (4 * std::max(c.m, c.n) - shorter(c)) * shorter(c) * c.k);
}

inline Call& least_squares(Call& c) {
  c.take({m, n, nrhs}).destroys("a", general(c.m, c.n));
  return c.destroys("b", general(c.m, c.k), column_j | only_itself).rewrites("b", general(c.n, c.k));
}

inline Call& least_squares_by_svd(Call& c) {
  return least_squares(c).writes("s", contiguous(shorter(c))).real().take({other, other, work, lwork, rwork});
}
inline void gelsd(Call& c) { least_squares_by_svd(c).take({other, info}); }
inline void gelss(Call& c) { least_squares_by_svd(c).take({info}); }
inline void gelsy(Call& c) { least_squares(c).take({other, other, other, work, lwork, rwork, info}); }

/// Each job is 'A' for all the vectors, 'S' for the first ones, 'O' for those in place of `a`, or 'N'.
inline Call& singular_values(Call& c, char u, char vt) {
  c.destroys("a", general(c.m, c.n)).writes("s", contiguous(shorter(c))).real();
  const auto vectors = [&](char job, Index all_of) {
    return job == 'A' ? all_of : job == 'S' ? shorter(c) : 0;
  };
  c.writes("u", general(vectors(u, c.m) == 0 ? 0 : c.m, vectors(u, c.m)));
  c.writes("vt", general(vectors(vt, c.n), c.n));
  if (u == 'O') return c.rewrites("a", general(c.m, shorter(c))).require(vt != 'O');
  return vt == 'O' ? c.rewrites("a", general(shorter(c), c.n)) : c;
}

inline void gesvd(Call& c) {
  const char u = c.letter("ASON");
  const char vt = c.letter("ASON");
  singular_values(c.take({m, n}), u, vt).take({work, lwork, rwork, info});
}

inline void gesdd(Call& c) {
  const char job = c.letter("ASON");
  c.take({m, n});
  const bool tall = c.m >= c.n;
  singular_values(c, job == 'O' && !tall ? 'A' : job, job == 'O' && tall ? 'A' : job);
  c.take({work, lwork, rwork, other, info});
}

inline Call& symmetric_eigenvalues(Call& c) {
  const bool vectors = c.letter("NV") == 'V';
  c.take({uplo, n}).destroys("a", triangle(c, c.n)).writes("w", contiguous(c.n)).real();
  return vectors ? c.rewrites("a", general(c.n, c.n)) : c;
}
inline void syev(Call& c) { symmetric_eigenvalues(c).take({work, lwork, rwork, info}); }
inline void syevd(Call& c) { symmetric_eigenvalues(c).take({work, lwork, rwork, lrwork, work, lwork, info}); }

inline void syevr(Call& c) {
  const bool vectors = c.letter("NV") == 'V';
  const char range = c.letter("AVI");
  c.take({uplo, n}).destroys("a", triangle(c, c.n)).take({other, other});
  // Only the routine knows how many eigenvalues lie in a range of values, so those aren't checked.
  Index found = range == 'A' ? c.n : 0;
  if (range == 'I') {
    const Index first = c.integer();
    found = c.integer() - first + 1;
  } else {
    c.take({other, other});
  }
  c.require(found >= 0 && found <= c.n).take({other, other}).writes("w", contiguous(found)).real();
  c.writes("z", general(vectors ? c.n : 0, found))
      .take({other, work, lwork, rwork, lrwork, work, lwork, info});
}

inline void sygvd(Call& c) {
  const bool vectors = c.take({other}).letter("NV") == 'V';
  c.take({uplo, n}).destroys("a", triangle(c, c.n)).replaces("b", triangle(c, c.n));
  c.writes("w", contiguous(c.n)).real().take({work, lwork, rwork, lrwork, work, lwork, info});
  if (vectors) c.rewrites("a", general(c.n, c.n));
}

/// A real routine gives the two parts of its eigenvalues in separate arrays.
inline Call& eigenvalues(Call& c, const char* whole, const char* real_parts, const char* imaginary_parts) {
  return is_complex(c.routine.type)
             ? c.writes(whole, contiguous(c.n))
             : c.writes(real_parts, contiguous(c.n)).writes(imaginary_parts, contiguous(c.n));
}

inline void eigenvectors(Call& c, bool of_pencil) {
  const bool left = c.letter("NV") == 'V';
  const bool right = c.letter("NV") == 'V';
  c.take({n}).destroys("a", general(c.n, c.n));
  if (of_pencil) {
    eigenvalues(c.destroys("b", general(c.n, c.n)), "alpha", "alphar", "alphai")
        .writes("beta", contiguous(c.n));
  } else {
    eigenvalues(c, "w", "wr", "wi");
  }
  c.writes("vl", general(left ? c.n : 0, c.n)).writes("vr", general(right ? c.n : 0, c.n));
  c.take({work, lwork, rwork, info});
}
inline void geev(Call& c) { eigenvectors(c, false); }
inline void ggev(Call& c) { eigenvectors(c, true); }

inline void gees(Call& c) {
  const bool vectors = c.letter("NV") == 'V';
  c.take({other, other, n}).replaces("a", general(c.n, c.n)).take({other});
  eigenvalues(c, "w", "wr", "wi").writes("vs", general(vectors ? c.n : 0, c.n));
  c.take({work, lwork, rwork, other, info});
}

}  // namespace opx::preload::signatures
