# The back-end interface is hidden in libopx, so these tests link the library's objects.
opx_add_test_program(opx_internal_tests opx_objects)
