// Takes memory in each way that a run can: a slab, results, and routines' scratch.
module @jit_workout {
  func.func public @main(%x: tensor<130x130xf32> {jax.buffer_donor = true}) -> tensor<130x130xf32> {
    %product = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
        : (tensor<130x130xf32>, tensor<130x130xf32>) -> tensor<130x130xf32>
    %sorted = "stablehlo.sort"(%product) ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %less = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }) {dimension = 1 : i64} : (tensor<130x130xf32>) -> tensor<130x130xf32>
    return %sorted : tensor<130x130xf32>
  }
}
