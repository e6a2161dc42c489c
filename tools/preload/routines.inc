// This file lists each wrapped routine: its name, its arrays' type, and its function in signatures.hpp. The
// includer defines OPX_ROUTINE(name, type, signature, Result) for the Fortran interface, and
// OPX_C_ROUTINE(symbol, name, type, interface, signature, Result) for CBLAS.

// clang-format off
#define OPX_LAPACK(name, type, signature) OPX_ROUTINE(name, type, signature, Floats)
#define OPX_BLAS(name, type, signature) \
  OPX_ROUTINE(name, type, signature, Floats) OPX_C_ROUTINE(cblas_##name, name, type, cblas, signature, Floats)
#define OPX_BLAS_SUB(name, type, signature) \
  OPX_ROUTINE(name, type, signature, Floats) OPX_C_ROUTINE(cblas_##name##_sub, name, type, cblas, signature, Floats)
#define OPX_BLAS_INDEX(name, type, signature) \
  OPX_ROUTINE(i##name, type, signature, Word) OPX_C_ROUTINE(cblas_i##name, i##name, type, cblas, signature, Word)
#define OPX_BATCH(name, type, signature) OPX_C_ROUTINE(cblas_##name##_batch, name, type, cblas_batch, signature, Floats)
#define OPX_REAL(KIND, stem, signature) KIND(s##stem, s, signature) KIND(d##stem, d, signature)
#define OPX_COMPLEX(KIND, stem, signature) KIND(c##stem, c, signature) KIND(z##stem, z, signature)
#define OPX_ALL(KIND, stem) OPX_REAL(KIND, stem, stem) OPX_COMPLEX(KIND, stem, stem)
#define OPX_PAIRED(KIND, real, complex) OPX_REAL(KIND, real, real) OPX_COMPLEX(KIND, complex, real)

OPX_ALL(OPX_BLAS, axpy)  OPX_ALL(OPX_BLAS, copy)  OPX_ALL(OPX_BLAS, swap)  OPX_ALL(OPX_BLAS_INDEX, amax)
OPX_ALL(OPX_BLAS, scal)  OPX_BLAS(csscal, c, real_scal)  OPX_BLAS(zdscal, z, real_scal)
OPX_REAL(OPX_BLAS, dot, dot)  OPX_COMPLEX(OPX_BLAS_SUB, dotu, dot)  OPX_COMPLEX(OPX_BLAS_SUB, dotc, dot)
OPX_BLAS(dsdot, s, dsdot)  OPX_BLAS(sdsdot, s, sdsdot)
OPX_REAL(OPX_BLAS, nrm2, norm)  OPX_BLAS(scnrm2, c, norm)  OPX_BLAS(dznrm2, z, norm)
OPX_REAL(OPX_BLAS, asum, norm)  OPX_BLAS(scasum, c, norm)  OPX_BLAS(dzasum, z, norm)
OPX_REAL(OPX_BLAS, rot, rot)    OPX_BLAS(csrot, c, rot)    OPX_BLAS(zdrot, z, rot)
OPX_ALL(OPX_BLAS, rotg)  OPX_REAL(OPX_BLAS, rotm, rotm)  OPX_REAL(OPX_BLAS, rotmg, rotmg)

OPX_ALL(OPX_BLAS, gemv)  OPX_ALL(OPX_BLAS, gbmv)
OPX_PAIRED(OPX_BLAS, symv, hemv)  OPX_PAIRED(OPX_BLAS, sbmv, hbmv)  OPX_PAIRED(OPX_BLAS, spmv, hpmv)
OPX_ALL(OPX_BLAS, trmv)  OPX_ALL(OPX_BLAS, tbmv)  OPX_ALL(OPX_BLAS, tpmv)
OPX_ALL(OPX_BLAS, trsv)  OPX_ALL(OPX_BLAS, tbsv)  OPX_ALL(OPX_BLAS, tpsv)
OPX_PAIRED(OPX_BLAS, ger, geru)   OPX_COMPLEX(OPX_BLAS, gerc, ger)
OPX_PAIRED(OPX_BLAS, syr, her)    OPX_PAIRED(OPX_BLAS, spr, hpr)
OPX_PAIRED(OPX_BLAS, syr2, her2)  OPX_PAIRED(OPX_BLAS, spr2, hpr2)

OPX_ALL(OPX_BLAS, gemm)   OPX_ALL(OPX_BATCH, gemm)  OPX_ALL(OPX_BLAS, trmm)  OPX_ALL(OPX_BLAS, trsm)
OPX_ALL(OPX_BLAS, symm)   OPX_COMPLEX(OPX_BLAS, hemm, symm)
OPX_ALL(OPX_BLAS, syrk)   OPX_COMPLEX(OPX_BLAS, herk, herk)
OPX_ALL(OPX_BLAS, syr2k)  OPX_COMPLEX(OPX_BLAS, her2k, her2k)

OPX_ALL(OPX_LAPACK, potrf)  OPX_ALL(OPX_LAPACK, potrs)  OPX_ALL(OPX_LAPACK, potri)  OPX_ALL(OPX_LAPACK, posv)
OPX_ALL(OPX_LAPACK, getrf)  OPX_ALL(OPX_LAPACK, getrs)  OPX_ALL(OPX_LAPACK, getri)  OPX_ALL(OPX_LAPACK, gesv)
OPX_ALL(OPX_LAPACK, trtri)  OPX_ALL(OPX_LAPACK, trtrs)
OPX_ALL(OPX_LAPACK, geqrf)  OPX_PAIRED(OPX_LAPACK, orgqr, ungqr)
OPX_ALL(OPX_LAPACK, gels)   OPX_ALL(OPX_LAPACK, gelsd)  OPX_ALL(OPX_LAPACK, gesvd)  OPX_ALL(OPX_LAPACK, gesdd)
OPX_ALL(OPX_LAPACK, geev)   OPX_PAIRED(OPX_LAPACK, syev, heev)  OPX_PAIRED(OPX_LAPACK, syevd, heevd)
OPX_ALL(OPX_LAPACK, ggev)   OPX_PAIRED(OPX_LAPACK, syevr, heevr)  OPX_PAIRED(OPX_LAPACK, sygvd, hegvd)
OPX_ALL(OPX_LAPACK, gees)   OPX_ALL(OPX_LAPACK, gelss)  OPX_ALL(OPX_LAPACK, gelsy)  OPX_ALL(OPX_LAPACK, gtsv)
OPX_ALL(OPX_LAPACK, geqp3)  OPX_PAIRED(OPX_LAPACK, ormqr, unmqr)  OPX_ALL(OPX_LAPACK, pstrf)
OPX_ALL(OPX_LAPACK, sytrf)  OPX_ALL(OPX_LAPACK, sytrs)  OPX_ALL(OPX_LAPACK, sysv)
OPX_COMPLEX(OPX_LAPACK, hetrf, sytrf)  OPX_COMPLEX(OPX_LAPACK, hetrs, sytrs)  OPX_COMPLEX(OPX_LAPACK, hesv, sysv)
OPX_ALL(OPX_LAPACK, gecon)  OPX_ALL(OPX_LAPACK, pocon)  OPX_ALL(OPX_LAPACK, trcon)
