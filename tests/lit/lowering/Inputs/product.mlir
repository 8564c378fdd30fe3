// A loop of products over two axes of programs, for the tests of the passes that lower one.
!a = !kiln.tile<64x64xbf16>
!c = !kiln.tile<64x64xf32>
!i = !kiln.tile<64x64xi64>

kiln.kernel @product(%x: i64 address "x" multiple_of 16, %y: i64 address "y" multiple_of 16,
                     %n: i64 extent "N" multiple_of 16, %m: i64 extent "M") {
  %zero = kiln.constant 0 : i64
  %one = kiln.constant 1 : i64
  %step = kiln.constant 64 : i64
  %none = kiln.constant 0.0 : f32
  %in = kiln.view in "x" %x shape[%n, %n] strides[%n, %one] : !kiln.tensor<bf16, 2>
  %out = kiln.view out "y" %y shape[%n, %m] strides[%n, %one] : !kiln.tensor<f32, 2>
  %down, %along, %plane = kiln.grid %n, %n, %one

  %column = kiln.iota : !kiln.tile<64x1xi64>
  %row = kiln.iota : !kiln.tile<1x64xi64>
  %i = kiln.broadcast %column : !kiln.tile<64x1xi64> to !i
  %j = kiln.broadcast %row : !kiln.tile<1x64xi64> to !i
  %top = kiln.binary mul %down, %step : i64
  %left = kiln.binary mul %along, %step : i64
  %tops = kiln.splat %top : !i
  %lefts = kiln.splat %left : !i
  %rows = kiln.binary add %tops, %i : !i
  %cols = kiln.binary add %lefts, %j : !i
  %zeros = kiln.splat %none : !c
  %total = scf.for %start = %zero to %n step %step iter_args(%sum = %zeros) -> !c : i64 {
    %starts = kiln.splat %start : !i
    %across = kiln.binary add %starts, %j : !i
    %below = kiln.binary add %starts, %i : !i
    %a = kiln.load %in[%rows, %across] {in_bounds} : !kiln.tensor<bf16, 2>, !a
    %b = kiln.load %in[%below, %cols] {in_bounds} : !kiln.tensor<bf16, 2>, !a
    %next = kiln.dot %a, %b, %sum : !a, !a, !c
    scf.yield %next : !c
  }
  kiln.store %out[%rows, %cols], %total {in_bounds} : !kiln.tensor<f32, 2>, !c
}
