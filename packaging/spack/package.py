"""The Spack recipe. docs/install.md shows how to build a checkout with it."""

import os

from spack.package import conflicts, depends_on, license, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Gshmem(CMakePackage, CudaPackage):
    """OpenSHMEM 1.6 with a GPU-resident symmetric heap."""

    # What `git archive` makes of a checkout, in the folder where Spack runs.
    url = f"file://{os.getcwd()}/gshmem-0.1.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")
    version("0.1.0")

    variant("verbs", default=True, description="Use InfiniBand and RoCE, not only TCP")
    variant("ucc", default=False, description="Offer UCC's collectives")
    variant("oshcc", default=True, description="Also install the wrappers as oshcc and oshc++")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("python@3.9:", type="build")
    depends_on("pmix@4:")
    depends_on("ucx@1.13:")
    # Spack's UCX has none of these unless asked.
    depends_on("ucx +verbs +rc +ud +dc +mlx5_dv", when="+verbs")
    depends_on("ucx +cuda", when="+verbs +cuda")  # for GPUDirect
    depends_on("ucc", when="+ucc")
    depends_on("cuda@12:", when="+cuda")
    depends_on("zstd", when="+cuda")  # these two for the simulator
    depends_on("lz4", when="+cuda")

    conflicts("platform=darwin")
    conflicts("platform=windows")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("BUILD_TESTING", self.run_tests),
            self.define("PMIX_ROOT", self.spec["pmix"].prefix),
            self.define("UCX_ROOT", self.spec["ucx"].prefix),
            self.define_from_variant("GSHMEM_CUDA", "cuda"),
            self.define_from_variant("GSHMEM_INSTALL_OSHCC", "oshcc"),
        ]
        if self.spec.satisfies("+ucc"):
            arguments.append(self.define("UCC_ROOT", self.spec["ucc"].prefix))
        if self.spec.satisfies("+cuda") and not self.spec.satisfies("cuda_arch=none"):
            wanted = sorted(
                self.spec.variants["cuda_arch"].value, key=lambda a: int(a.rstrip("af"))
            )
            arguments.append(
                self.define("GSHMEM_KERNEL_ARCHITECTURES", [a.rstrip("af") for a in wanted])
            )
        return arguments
