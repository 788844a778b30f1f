"""Fits a sine with an installed Tenon. In float64, the cpu backend's products are OpenBLAS's."""

import tenon

tenon.manual_seed(1)
x = tenon.reshape(tenon.linspace(-3, 3, 64, dtype=tenon.float64), (64, 1))
shapes = [(32, 1), (32,), (32, 32), (32,), (1, 32), (1,)]
weights = [tenon.astype(tenon.normal(0, 0.3, shape), x.dtype).requires_grad_() for shape in shapes]
optimizer = tenon.optim.Adam(weights, lr=0.01)
for _ in range(300):
    optimizer.zero_grad()
    hidden = tenon.tanh(tenon.linear(x, *weights[0:2]))
    hidden = tenon.tanh(tenon.linear(hidden, *weights[2:4]))
    loss = tenon.mse_loss(tenon.linear(hidden, *weights[4:6]), tenon.sin(x))
    loss.backward()
    optimizer.step()
print(f"loss {float(loss):.4f}")
