# record_training.py has PyTorch write expected.safetensors.
tenon_add_test_program(test_nn fixture.c checkpoints.c compiled.c layers.c optimizers.c
    transformers.c weights.c)
foreach(backend ref cpu)
    add_test(NAME nn_${backend} COMMAND test_nn)
    set_tests_properties(nn_${backend} PROPERTIES ENVIRONMENT
        "TENON_BACKEND=${backend};TENON_EXPECTED=${CMAKE_CURRENT_SOURCE_DIR}/expected.safetensors")
endforeach()
set_tests_properties(nn_ref PROPERTIES LABELS slow) # as ops_ref is
