/* Autograd through sparse tensors. The checker's suite `sparse` holds each op's gradient to the
 * dense one. */
#include "sparse/entries.h"

SCOPED_SUITE(gradients);

#define SQUARE TN_SHAPE(2, 2)

Test(gradients, reach_the_values_in_the_order_given_and_the_dense_side)
{
    tn_tensor *values = tn_parameter(VECTOR(TN_FLOAT64, 1, 2, 4)),
              *v = tn_parameter(DENSE(TN_SHAPE(2), 10, 20));
    tn_tensor *x = tn_sparse(PLACES(1, 0, 1, 0, 1, 0), values, SQUARE);
    ASSERT_OK(tn_backward_with(tn_matmul(x, v), DENSE(TN_SHAPE(2), 3, 7)));
    EXPECT_VALUES(tn_grad_of(values), 70, 60, 70);
    EXPECT_VALUES(tn_grad_of(v), 35, 6);
}

Test(gradients, of_a_sparse_parameter_have_its_coordinates)
{
    tn_tensor *p = tn_parameter(SPARSE(SQUARE, 0, 2, 3, 0)), *slope, *unused;
    tn_tensor *loss = total(tn_multiply(tn_add(p, SPARSE(SQUARE, 1, 1, 0, 0)), tn_square(p)));
    cr_expect(tn_requires_grad(p) && !tn_has_grad(p) && !tn_requires_grad(tn_detach(p)));
    ASSERT_OK(tn_backward(loss));
    EXPECT_SPARSE(tn_grad_of(p), 2, 0, 16, 27, 0);
    EXPECT_VALUES(tn_grad_of(tn_sparse_values(p)), 16, 27);
    ASSERT_OK(tn_grad(loss, &p, 1, &(tn_grad_options){.create_graph = true}, &slope));
    ASSERT_OK(tn_zero_grad(p) || tn_backward(total(slope)));
    EXPECT_SPARSE(tn_grad_of(p), 2, 0, 14, 18, 0);
    ASSERT_OK(tn_grad(loss, (tn_tensor *[]){tn_parameter(p)}, 1, NULL, &unused));
    EXPECT_SPARSE(unused, 2, 0, 0, 0, 0);
}

Test(gradients, an_optimiser_steps_the_stored_values)
{
    tn_tensor *p = tn_parameter(SPARSE(SQUARE, 0, 2, 3, 0)), *values = tn_sparse_values(p);
    tn_optimizer *optimizer;
    ASSERT_OK(tn_adamw_new(&values, 1, NULL, &optimizer));
    tn_tensor *loss = total(tn_matmul(p, DENSE(SQUARE, 1, 1, -1, -1)));
    ASSERT_OK(tn_backward(loss) || tn_optimizer_step(optimizer));
    tn_optimizer_free(optimizer);
    /* AdamW's first step: decay by 1e-5, then 1e-3 against the gradient's sign. */
    EXPECT_CLOSE(of_entries(p, 2), 1e-8, 0, 2.00098, 2.99897, 0);
    EXPECT_FAILURE(tn_backward(loss), TN_ERROR_AUTOGRAD, "changed in place");
}
